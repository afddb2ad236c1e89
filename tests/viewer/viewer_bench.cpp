// Drives the real window, off screen with software rendering, and times what a user waits for.
//   tidemark-bench-viewer              all of it, on 100 million events that it records first
//   tidemark-bench-viewer CAPTURE      opening that capture, and panning and zooming in it
//   tidemark-bench-viewer live         the delay behind a quiet app and behind a busy one
#include <QtTest/qtestmouse.h>
#include <sys/resource.h>
#include <QWheelEvent>
#include <algorithm>
#include <cstdio>
#include <thread>

#include "harness.hpp"
#include "viewer/timeline/memory_track.hpp"

namespace tidemark::viewer {
namespace {

using namespace std::chrono_literals;
// On Linux, this is the app's CLOCK_MONOTONIC.
using Clock = std::chrono::steady_clock;
using Milliseconds = std::chrono::duration<double, std::milli>;

constexpr QSize kScreen{1920, 1080};
constexpr auto kInputInterval = 16'667us;
constexpr int kWheelNotch = 120;
constexpr int kNotchesPerDepth = 10;
constexpr int kPansPerDepth = 12;
constexpr std::size_t kPulses = 40;
constexpr double kPulseBytes = 1 << 30;

double since(Clock::time_point start) { return Milliseconds(Clock::now() - start).count(); }

void printSpread(const char* what, std::vector<double> times) {
    std::ranges::sort(times);
    std::printf("  %-34s median %.1f ms, 99%% %.1f ms, maximum %.1f ms, of %zu\n", what,
                times.at(times.size() / 2), times.at((times.size() * 99 + 99) / 100 - 1),
                times.back(), times.size());
}

double highestDrawn(const TimelineView& timeline) {
    return highestOf(findTrack<MemoryTrack>(timeline).first->curve());
}

// A frame is all the time that the UI thread took, by the wall clock, from one paint of the
// timeline to the end of the next: input, answers to queries, and every widget's painting.
class Tour {
public:
    explicit Tour(CapturePage& page) : page_(page) {
        page.timeline().onPainted = [this] { painted_ = true; };
    }
    ~Tour() { page_.timeline().onPainted = nullptr; }

    // Down to the shortest view and back, with a pan and a rest at each tenfold zoom.
    void diveAt(double share) {
        const QRectF area = findTrack<MemoryTrack>(page_.timeline()).second.area;
        pointer_ = {area.left() + share * area.width(), area.center().y()};
        QTest::mouseMove(page_.timeline().viewport(), pointer_.toPoint());
        const Navigator& navigator = page_.workspace().navigator;
        while (navigator.view().length() > Navigator::kShortestView) {
            for (int i = 0; i < kNotchesPerDepth; ++i) turnWheel({0, kWheelNotch});
            for (int i = 0; i < kPansPerDepth; ++i) turnWheel({kWheelNotch / 2, 0});
            awaitRefined();
        }
        while (navigator.view() != navigator.extent()) turnWheel({0, -2 * kWheelNotch});
        awaitRefined();
    }

    std::vector<double> frames;
    std::vector<double> refinements;

private:
    void turnWheel(QPoint angle) {
        lastInput_ = Clock::now();
        QCoreApplication::postEvent(
            page_.timeline().viewport(),
            new QWheelEvent(pointer_, pointer_, {}, angle, {}, {}, Qt::NoScrollPhase, false));
        while (Clock::now() < lastInput_ + kInputInterval) pump();
    }

    void awaitRefined() {
        while (!page_.workspace().document.settled() || !page_.timeline().upToDate()) pump();
        refinements.push_back(Milliseconds(lastPaint_ - lastInput_).count());
    }

    void pump() {
        std::this_thread::sleep_for(300us);
        const Clock::time_point start = Clock::now();
        QCoreApplication::processEvents();
        busy_ += since(start);
        if (!std::exchange(painted_, false)) return;
        lastPaint_ = Clock::now();
        frames.push_back(std::exchange(busy_, 0));
    }

    CapturePage& page_;
    QPointF pointer_;
    Clock::time_point lastInput_;
    Clock::time_point lastPaint_;
    double busy_ = 0;
    bool painted_ = false;
};

void measureFile(const std::string& file) {
    const Clock::time_point start = Clock::now();
    startQt();
    Driver ui;
    ui.window.resize(kScreen);
    ui.window.onFailure = [](const QString& cause) { qFatal("%s", qUtf8Printable(cause)); };
    ui.window.open({.file = QString::fromStdString(file)});
    awaitUi("the first picture", [&] {
        CapturePage* page = ui.window.page();
        return page && highestDrawn(page->timeline()) > 0 && page->timeline().upToDate();
    });
    const double firstPicture = since(start);
    ui.awaitState(Document::State::Loaded);
    const double loaded = since(start);
    CapturePage& page = ui.page();

    Tour tour(page);
    tour.diveAt(0.7);
    page.workspace().selection.askPeak({});
    ui.table().step(0);
    ui.page();
    tour.diveAt(0.4);

    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    const auto quick = std::ranges::count_if(tour.frames, [](double ms) { return ms <= 16; });
    std::printf("A capture of %.1f million events, at %dx%d\n",
                static_cast<double>(page.workspace().document.overview().events) / 1e6,
                kScreen.width(), kScreen.height());
    std::printf("  %-34s %.0f ms; every view ready in %.0f ms\n", "first picture", firstPicture,
                loaded);
    std::printf("  %-34s %ld MiB\n", "resident, at most", usage.ru_maxrss / 1024);
    printSpread("frame, panning and zooming", tour.frames);
    std::printf("  %-34s %.1f%%\n", "frames within 16 ms",
                100.0 * static_cast<double>(quick) / static_cast<double>(tour.frames.size()));
    printSpread("last move to refined picture", tour.refinements);
}

// From an allocation in another process, through TCP, to the end of the first paint that holds it.
void measureLive(int eventsPerSecond) {
    testing::ChildProcess app(
        {SCRIPTED_APP, "pulses", std::to_string(kPulses), std::to_string(eventsPerSecond)},
        appVariables({{"TIDEMARK_WAIT", "1"}, {"TIDEMARK_STACKS", "0"}}));
    Driver ui;
    ui.window.resize(kScreen);
    ui.window.open({.app = protocol::parseEndpoint(testing::awaitAddress(app))});
    TimelineView& timeline = ui.page().timeline();

    std::vector<Clock::time_point> paints;
    timeline.onPainted = [&] {
        const auto drawn = static_cast<std::size_t>(highestDrawn(timeline) / kPulseBytes);
        paints.resize(std::max(paints.size(), drawn), Clock::now());
    };
    app.sendLine();
    awaitUi("every pulse", [&] { return paints.size() == kPulses; });
    timeline.onPainted = nullptr;
    app.sendLine();
    ui.awaitState(Document::State::AppEnded);

    const std::string output = app.wait().out;
    std::vector<double> delays;
    for (const Clock::time_point painted : paints) {
        const double made = testing::figureIn(output, "pulse" + std::to_string(delays.size() + 1));
        delays.push_back(Milliseconds(painted.time_since_epoch()).count() - made / 1e6);
    }
    const server::Overview& overview = ui.page().workspace().document.overview();
    std::printf("Live, at %.2f million events a second: %.0f sent, %lu received, %zu gaps\n",
                testing::figureIn(output, "rate") / 1e6, testing::figureIn(output, "events"),
                overview.events, overview.gaps.size());
    printSpread("allocation to paint", delays);
}

void measureRecorded() {
    const testing::ScratchFolder scratch;
    const std::string file = scratch / "service.tide";
    testing::run({SERVICE, "100"}, {{"TIDEMARK_OUTPUT", file}, {"TIDEMARK_LISTEN", "127.0.0.1:0"}});
    measureFile(file);
}

}  // namespace
}  // namespace tidemark::viewer

int main(int argc, char** argv) try {
    using namespace tidemark::viewer;
    std::setvbuf(stdout, nullptr, _IOLBF, 0);
    const std::string part = argc > 1 ? argv[1] : "";
    if (part != "live") part.empty() ? measureRecorded() : measureFile(part);
    if (part != "live" && !part.empty()) return 0;
    measureLive(0);
    measureLive(5'000'000);
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}

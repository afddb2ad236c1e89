// Measures the time from an allocation in another process, through TCP, to the end of the first
// paint of the timeline whose memory graph holds it.
#include <algorithm>
#include <cstdio>

#include "harness.hpp"
#include "viewer/timeline/memory_track.hpp"

namespace tidemark::viewer {
namespace {

constexpr std::size_t kPulses = 50;
constexpr double kPulseBytes = 1 << 20;

std::vector<double> measureMilliseconds() {
    testing::ChildProcess app({SCRIPTED_APP, "pulses", std::to_string(kPulses)},
                              appVariables({{"TIDEMARK_WAIT", "1"}}));
    Driver ui;
    ui.window.open({.app = protocol::parseEndpoint(testing::awaitAddress(app))});
    TimelineView& timeline = ui.page().timeline();

    // On Linux, steady_clock is the app's CLOCK_MONOTONIC.
    std::vector<std::chrono::nanoseconds> paintTimes;
    timeline.onPainted = [&] {
        const auto bounds = boundsOf(findTrack<MemoryTrack>(timeline).first->curve());
        const auto drawn = static_cast<std::size_t>(bounds ? bounds->second / kPulseBytes : 0);
        while (paintTimes.size() < drawn) {
            paintTimes.push_back(std::chrono::steady_clock::now().time_since_epoch());
        }
    };
    app.sendLine();
    awaitUi("every pulse", [&] { return paintTimes.size() == kPulses; });
    timeline.onPainted = nullptr;
    app.sendLine();

    const std::string output = app.wait().out;
    std::vector<double> latencies;
    for (const std::chrono::nanoseconds painted : paintTimes) {
        const double allocated =
            testing::figureIn(output, "pulse" + std::to_string(latencies.size() + 1));
        latencies.push_back((static_cast<double>(painted.count()) - allocated) / 1e6);
    }
    return latencies;
}

}  // namespace
}  // namespace tidemark::viewer

int main() try {
    std::vector<double> latencies = tidemark::viewer::measureMilliseconds();
    std::ranges::sort(latencies);
    std::printf("allocation to paint, over TCP, %zu tries: median %.1f ms, maximum %.1f ms\n",
                latencies.size(), latencies[latencies.size() / 2], latencies.back());
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}

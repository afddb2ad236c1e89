// What it takes to index a long capture, and to open it again once its index is stored.
//   tidemark-bench-opening [MILLIONS_OF_EVENTS...]     records and measures a capture of each size
// It runs these two steps as processes of their own, so that each has its own peak RSS:
//   tidemark-bench-opening --index FILE
//   tidemark-bench-opening --queries FILE
#include <fmt/core.h>

#include <algorithm>
#include <thread>

#include "bench/measure.hpp"
#include "server/query/blocks.hpp"
#include "server/query/curves.hpp"
#include "server/query/overview.hpp"
#include "server/source/session/session.hpp"

namespace tidemark::bench {
namespace {

using namespace server;
using namespace std::chrono_literals;

constexpr int kColumns = 1920;
constexpr int kLanes = 40;
constexpr double kTargetMillionsPerSecond = 20;
constexpr double kTargetSeconds = 1;
constexpr double kTargetMebibytes = 1024;

void queryPicture(const Capture& capture, const TimeRange& range) {
    memoryCurve(capture, {}, {range, kColumns});
    findLifetimes(capture, {range, kColumns}, kLanes, {});
}

// The slowest of some instants, with nothing cached.
double aliveHereMs(const Capture& capture) {
    constexpr Time kInstants = 19;
    double slowest = 0;
    for (Time instant = 1; instant < kInstants; ++instant) {
        const Time time = overviewOf(capture).end / kInstants * instant;
        const Clock::time_point start = Clock::now();
        findHolders(capture, {BlockSet::Kind::LiveAtTime, {time, time}}, Grouping::StackAndLabel);
        slowest = std::max(slowest, 1e3 * secondsSince(start));
    }
    return slowest;
}

// Zooms from the whole run to a microsecond, and pans at each depth.
double viewQueriesMs(const Capture& capture) {
    Figures times;
    const Time end = overviewOf(capture).end;
    for (Time length = end; length > 1000; length /= 2) {
        for (Time step = 0; step < 6; ++step) {
            const Time begin = (end - length) / 2 + step * length / 20;
            const Clock::time_point start = Clock::now();
            queryPicture(capture, {begin, begin + length});
            times.push_back(1e3 * secondsSince(start));
        }
    }
    return percentileOf(times, 99);
}

CapturePtr captureOf(const Session& session) {
    if (!session.capture()) throw std::runtime_error(session.status().message);
    return session.capture();
}

void indexFile(const std::string& file) {
    const Clock::time_point start = Clock::now();
    const std::unique_ptr<Session> session = Session::open(file, [] {});
    while (!session->capture() && session->status().busy()) std::this_thread::sleep_for(1ms);
    const CapturePtr first = captureOf(*session);
    queryPicture(*first, {0, overviewOf(*first).end});
    findHolders(*first, {}, Grouping::StackAndLabel);
    const double firstMs = 1e3 * secondsSince(start);
    session->wait();
    const CapturePtr whole = captureOf(*session);
    if (!overviewOf(*whole).complete() || overviewOf(*whole).total != overviewOf(*first).total)
        throw std::runtime_error("the capture is not whole, or its first picture was wrong");
    fmt::print("events={} first_ms={}\n", overviewOf(*whole).events, firstMs);
}

void queryFile(const std::string& file) {
    const std::unique_ptr<Session> session = Session::open(file);
    session->wait();
    const CapturePtr capture = captureOf(*session);
    const double aliveMs = aliveHereMs(*capture);
    fmt::print("alive_ms={} view_ms={}\n", aliveMs, viewQueriesMs(*capture));
}

void printCost(const char* name, const Cost& cost, const std::string& remark) {
    fmt::print("  {:<36}{:>8.2f} s{:>6.0f} MiB  {}\n", name, cost.seconds, cost.mebibytes, remark);
}

void printSecondOpening(const char* name, const Cost& cost) {
    printCost(name, cost,
              atMost(cost.seconds, kTargetSeconds, " s") + " " +
                  atMost(cost.mebibytes, kTargetMebibytes, " MiB"));
}

double megabytesIn(const std::string& folder) {
    if (!std::filesystem::exists(folder)) return 0;
    std::uintmax_t bytes = 0;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(folder))
        if (is_regular_file(entry.symlink_status())) bytes += entry.file_size();
    return static_cast<double>(bytes) / 1e6;
}

void measureSize(const std::string& millions) {
    const testing::ScratchFolder folder;
    const testing::Variables variables = confinedTo(folder);
    const std::string file = folder / "service.tide";
    const std::string self = std::filesystem::read_symlink("/proc/self/exe");
    costOf({TIDEMARK_SERVICE, millions}, confinedTo(folder, {{"TIDEMARK_OUTPUT", file}}));
    fmt::print("{} million events, in {:.0f} MB: wall time and peak RSS of each process\n",
               millions, static_cast<double>(std::filesystem::file_size(file)) / 1e6);

    const Cost indexing = costOf({self, "--index", file}, variables);
    const double rate = testing::figureIn(indexing.output, "events") / 1e6 / indexing.seconds;
    printCost(
        "indexing", indexing,
        fmt::format("{:.1f} M events/s {}", rate, atLeast(rate, kTargetMillionsPerSecond, " M/s")));

    const Cost first = costOf({TIDEMARK_COMMAND, "report", file}, variables);
    printCost("report, which stores its findings", first, "");
    const Cost second = costOf({TIDEMARK_COMMAND, "report", file}, variables);
    if (second.output != first.output) throw std::runtime_error("the second report differs");
    printSecondOpening("report, second opening", second);
    // The viewer saves its window once all detail is loaded and drawn. The time includes the PNG.
    printSecondOpening("viewer, full detail, second opening",
                       costOf({TIDEMARK_VIEWER, file, "--size", "1920x1080", "--screenshot",
                               folder / "window.png"},
                              variables));

    const std::string queries = costOf({self, "--queries", file}, variables).output;
    fmt::print(
        "  The first picture's data takes {:.0f} ms with no index. The stored index takes {:.0f} "
        "MB.\n"
        "  What is live at an instant takes {:.1f} ms at most, and 99% of views {:.1f} ms.\n",
        testing::figureIn(indexing.output, "first_ms"), megabytesIn(folder / "cache"),
        testing::figureIn(queries, "alive_ms"), testing::figureIn(queries, "view_ms"));
}

void measureOpening(const Words& arguments) {
    if (arguments.size() == 2 && arguments[0] == "--index") return indexFile(arguments[1]);
    if (arguments.size() == 2 && arguments[0] == "--queries") return queryFile(arguments[1]);
    for (const std::string& millions : arguments.empty() ? Words{"10", "100", "1000"} : arguments)
        measureSize(millions);
}

}  // namespace
}  // namespace tidemark::bench

int main(int argc, char** argv) {
    return tidemark::bench::runBenchmark(argc, argv, tidemark::bench::measureOpening);
}

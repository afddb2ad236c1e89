// How much memory the collector of an unwatched app takes, and how much CPU time when it is idle.
//   tidemark-bench-collector [MILLIONS_OF_EVENTS]
#include <fmt/core.h>

#include <csignal>
#include <optional>

#include "bench/measure.hpp"

namespace tidemark::bench {
namespace {

using namespace testing;

// Returns what the collector has used. Its memory includes the rings that it shares with the app.
rusage runUnwatched(const char* shape, std::uint64_t count, bool hasStalledViewer) {
    const ScratchFolder folder;
    Variables variables = confinedTo(folder, {{"TIDEMARK_STACKS", "0"}});
    if (hasStalledViewer) variables.emplace("TIDEMARK_WAIT", "1");
    ChildProcess app({TIDEMARK_SHAPE, shape, std::to_string(count)}, variables);
    std::optional<ChildProcess> viewer;
    if (hasStalledViewer) {
        viewer.emplace(Words{TIDEMARK_COMMAND, "record", awaitAddress(app), "-o", folder / "c"},
                       variables);
        app.awaitOutput("started");
        viewer->signal(SIGSTOP);
    }
    app.wait();
    return CollectorWatch::awaitUsage();
}

void printResident(bool hasStalledViewer, std::uint64_t events) {
    const auto allowed = [](double blocks) { return 64 + blocks * 64 / (1 << 20); };
    const char* const viewer = hasStalledViewer ? "a stalled viewer" : "no viewer";
    for (const std::uint64_t count : {events / 10, events})
        fmt::print("{}, {} million events: {:.1f} MiB; {:.0f} allowed\n", viewer, count / 1'000'000,
                   peakMebibytesOf(runUnwatched("steady", count, hasStalledViewer)),
                   allowed(65536));
    fmt::print("{}, 10 million live blocks: {:.0f} MiB; {:.0f} allowed\n", viewer,
               peakMebibytesOf(runUnwatched("blocks", 10'000'000, hasStalledViewer)), allowed(1e7));
}

void printIdleCost() {
    constexpr int kSeconds = 10;
    const rusage atOnce = runUnwatched("idle", 0, false);
    const rusage idle = runUnwatched("idle", kSeconds, false);
    fmt::print("idle for {} s: {:.1f} ms of CPU and {} wake-ups more than ending at once\n",
               kSeconds, (cpuSecondsOf(idle) - cpuSecondsOf(atOnce)) * 1000,
               idle.ru_nvcsw - atOnce.ru_nvcsw);
}

void measureCollector(const Words& arguments) {
    const CollectorWatch watch;
    const std::uint64_t events = (arguments.empty() ? 1000 : std::stoull(arguments[0])) * 1'000'000;
    fmt::print("The collector's peak resident memory, and its cost when idle\n");
    printResident(false, events);
    printResident(true, events);
    printIdleCost();
}

}  // namespace
}  // namespace tidemark::bench

int main(int argc, char** argv) {
    return tidemark::bench::runBenchmark(argc, argv, tidemark::bench::measureCollector);
}

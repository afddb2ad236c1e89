// How recording and reading grow with the hard shapes, and how much memory an unwatched app's
// collector takes.
#include <fmt/core.h>

#include <array>
#include <chrono>
#include <csignal>
#include <optional>

#include "support/child_process.hpp"

namespace {

using namespace tidemark::testing;

struct Shape {
    const char* name;
    const char* argument;
    std::uint64_t count;
    int frames = 0;
};

struct Cost {
    double seconds;
    double mebibytes;
};

double mebibytesOf(const rusage& usage) { return static_cast<double>(usage.ru_maxrss) / 1024; }

double cpuSecondsOf(const rusage& usage) {
    const auto& [user, system] = std::pair(usage.ru_utime, usage.ru_stime);
    return static_cast<double>(user.tv_sec + system.tv_sec) +
           static_cast<double>(user.tv_usec + system.tv_usec) / 1e6;
}

Variables listening(const ScratchFolder& folder, int frames = 0) {
    return {{"TIDEMARK_RUNTIME_DIR", folder / "apps"},
            {"TIDEMARK_LISTEN", "127.0.0.1:0"},
            {"TIDEMARK_STACKS", std::to_string(frames)}};
}

Cost costOf(const std::vector<std::string>& command, const Variables& variables) {
    const auto start = std::chrono::steady_clock::now();
    const Outcome outcome = run(command, variables);
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    if (outcome.status != 0) throw std::runtime_error(command[0] + " failed: " + outcome.err);
    return {taken.count(), mebibytesOf(outcome.usage)};
}

std::array<Cost, 2> recordAndReport(const Shape& shape, std::uint64_t count) {
    const ScratchFolder folder;
    Variables variables = listening(folder, shape.frames);
    variables["TIDEMARK_OUTPUT"] = folder / "shape.tide";
    // The JSON stays out of this process, whose peak would count as that of its later children.
    const std::string report =
        R"("$0" report "$1" --json >"$2" && grep -q '"complete": true' "$2")";
    const Cost app = costOf({TIDEMARK_SHAPE, shape.argument, std::to_string(count)}, variables);
    return {
        Cost{app.seconds, mebibytesOf(CollectorWatch::awaitUsage())},
        costOf({"sh", "-c", report, TIDEMARK_COMMAND, folder / "shape.tide", folder / "json"}, {})};
}

void printGrowth(const Shape& shape) {
    const std::array small = recordAndReport(shape, shape.count / 10);
    const std::array large = recordAndReport(shape, shape.count);
    fmt::print("{:<30}", shape.name);
    for (std::size_t stage = 0; stage < large.size(); ++stage)
        fmt::print("{:>8.2f} s{:>6.1f}x{:>6.0f} MiB{:>5.1f}x", large[stage].seconds,
                   large[stage].seconds / small[stage].seconds, large[stage].mebibytes,
                   large[stage].mebibytes / small[stage].mebibytes);
    fmt::print("\n");
    std::fflush(stdout);
}

// Returns what the collector has used. Its memory includes the rings that it shares with the app.
rusage runUnwatched(const char* shape, std::uint64_t count, bool hasStalledViewer) {
    const ScratchFolder folder;
    Variables variables = listening(folder);
    if (hasStalledViewer) variables.emplace("TIDEMARK_WAIT", "1");
    ChildProcess app({TIDEMARK_SHAPE, shape, std::to_string(count)}, variables);
    std::optional<ChildProcess> viewer;
    if (hasStalledViewer) {
        viewer.emplace(std::vector<std::string>{TIDEMARK_COMMAND, "record", awaitAddress(app), "-o",
                                                folder / "c"},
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
                   mebibytesOf(runUnwatched("steady", count, hasStalledViewer)), allowed(65536));
    fmt::print("{}, 10 million live blocks: {:.0f} MiB; {:.0f} allowed\n", viewer,
               mebibytesOf(runUnwatched("blocks", 10'000'000, hasStalledViewer)), allowed(1e7));
    std::fflush(stdout);
}

void printIdleCost() {
    constexpr int kSeconds = 10;
    const rusage atOnce = runUnwatched("idle", 0, false);
    const rusage idle = runUnwatched("idle", kSeconds, false);
    fmt::print("idle for {} s: {:.1f} ms of CPU and {} wake-ups more than ending at once\n",
               kSeconds, (cpuSecondsOf(idle) - cpuSecondsOf(atOnce)) * 1000,
               idle.ru_nvcsw - atOnce.ru_nvcsw);
}

}  // namespace

int main(int argc, char** argv) try {
    const CollectorWatch watch;
    const std::uint64_t events = (argc > 1 ? std::stoull(argv[1]) : 1000) * 1'000'000;
    fmt::print("Each figure is followed by its ratio to that for a tenth of the size.\n");
    fmt::print("{:<30}{:>33}{:>33}\n", "", "the app, to a file", "tidemark report");
    for (const Shape& shape : {Shape{"10 million live blocks", "blocks", 10'000'000},
                               {"1,000 threads", "threads", 1000},
                               {"100,000 short-lived threads", "brief-threads", 100'000},
                               {"a million stacks", "stacks", 1'000'000, 64},
                               {"a million labels", "labels", 1'000'000}})
        printGrowth(shape);
    fmt::print("\nThe collector's peak resident memory, and its cost when idle\n");
    printResident(false, events);
    printResident(true, events);
    printIdleCost();
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}

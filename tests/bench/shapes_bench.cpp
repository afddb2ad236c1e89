// How recording and reading grow with the hard shapes, and how much memory an unwatched app takes.
#include <fmt/core.h>

#include <array>
#include <chrono>
#include <csignal>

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

double mebibytesOf(const Outcome& outcome) {
    return static_cast<double>(outcome.usage.ru_maxrss) / 1024;
}

double cpuSecondsOf(const Outcome& outcome) {
    const auto& [user, system] = std::pair(outcome.usage.ru_utime, outcome.usage.ru_stime);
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
    return {taken.count(), mebibytesOf(outcome)};
}

std::array<Cost, 2> recordAndReport(const Shape& shape, std::uint64_t count) {
    const ScratchFolder folder;
    Variables variables = listening(folder, shape.frames);
    variables["TIDEMARK_OUTPUT"] = folder / "shape.tide";
    // The JSON stays out of this process, whose peak would count as that of its later children.
    const std::string report =
        R"("$0" report "$1" --json >"$2" && grep -q '"complete": true' "$2")";
    return {
        costOf({TIDEMARK_SHAPE, shape.argument, std::to_string(count)}, variables),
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

Outcome runUnwatched(const char* shape, std::uint64_t count, bool hasStalledViewer) {
    const ScratchFolder folder;
    Variables variables = listening(folder);
    if (!hasStalledViewer) return run({TIDEMARK_SHAPE, shape, std::to_string(count)}, variables);
    variables.emplace("TIDEMARK_WAIT", "1");
    ChildProcess app({TIDEMARK_SHAPE, shape, std::to_string(count)}, variables);
    const ChildProcess viewer({TIDEMARK_COMMAND, "record", awaitAddress(app), "-o", folder / "c"},
                              variables);
    app.awaitOutput("started");
    viewer.signal(SIGSTOP);
    return app.wait();
}

void printResident(bool hasStalledViewer, std::uint64_t events) {
    const auto allowed = [](double blocks) { return 64 + blocks * 64 / (1 << 20); };
    const char* const viewer = hasStalledViewer ? "a stalled viewer" : "no viewer";
    const Outcome steady = runUnwatched("steady", events, hasStalledViewer);
    fmt::print("{}, {} million events: {:.1f} MiB, and {:.1f} after a tenth; {:.0f} allowed\n",
               viewer, events / 1'000'000, mebibytesOf(steady),
               figureIn(steady.out, "early_resident_kib") / 1024, allowed(65536));
    fmt::print("{}, 10 million live blocks: {:.0f} MiB; {:.0f} allowed\n", viewer,
               mebibytesOf(runUnwatched("blocks", 10'000'000, hasStalledViewer)), allowed(1e7));
    std::fflush(stdout);
}

void printIdleCost() {
    constexpr int kSeconds = 10;
    const Outcome atOnce = runUnwatched("idle", 0, false);
    const Outcome idle = runUnwatched("idle", kSeconds, false);
    fmt::print("idle for {} s: {:.1f} ms of CPU and {} wake-ups more than ending at once\n",
               kSeconds, (cpuSecondsOf(idle) - cpuSecondsOf(atOnce)) * 1000,
               idle.usage.ru_nvcsw - atOnce.usage.ru_nvcsw);
}

}  // namespace

int main(int argc, char** argv) try {
    const std::uint64_t events = (argc > 1 ? std::stoull(argv[1]) : 1000) * 1'000'000;
    fmt::print("Each figure is followed by its ratio to that for a tenth of the size.\n");
    fmt::print("{:<30}{:>33}{:>33}\n", "", "the app, to a file", "tidemark report");
    for (const Shape& shape : {Shape{"10 million live blocks", "blocks", 10'000'000},
                               {"1,000 threads", "threads", 1000},
                               {"100,000 short-lived threads", "brief-threads", 100'000},
                               {"a million stacks", "stacks", 1'000'000, 64},
                               {"a million labels", "labels", 1'000'000}})
        printGrowth(shape);
    fmt::print("\nThe app's peak resident memory, and its cost when idle\n");
    printResident(false, events);
    printResident(true, events);
    printIdleCost();
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}

// What recording costs, beside the clock floor measured in the same run.
#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "client/system/clock.hpp"
#include "support/child_process.hpp"

namespace {

using namespace tidemark::testing;

constexpr int kRounds = 5;
constexpr int kLaps = 3;

struct Case {
    const char* name;
    int threads = 1;
    int frames = 0;
    bool overTcp = false;
};

struct Figures {
    double floorNs;
    double cpuNs;
    double toFileNs;
    double bytes;
};

std::vector<std::string> workload(const char* mode, const Case& shape) {
    return {TIDEMARK_CHURN, mode, std::to_string(shape.threads), std::to_string(kLaps),
            std::to_string(shape.frames)};
}

Figures measure(const Case& shape) {
    const ScratchFolder folder;
    const std::string file = folder / "churn.tide";
    const Outcome floor = run(workload("floor", shape), {{"TIDEMARK_LISTEN", "off"}});

    Variables variables{{"TIDEMARK_RUNTIME_DIR", folder / "apps"},
                        {"TIDEMARK_STACKS", std::to_string(shape.frames)},
                        {"TIDEMARK_LISTEN", "127.0.0.1:0"}};
    variables.insert(shape.overTcp ? Variables::value_type{"TIDEMARK_WAIT", "1"}
                                   : Variables::value_type{"TIDEMARK_OUTPUT", file});
    ChildProcess app(workload("record", shape), variables);
    if (shape.overTcp) run({TIDEMARK_COMMAND, "record", awaitAddress(app), "-o", file}, variables);
    const std::string out = app.wait().out;
    const auto closedNs = static_cast<double>(tidemark::client::readClock(CLOCK_MONOTONIC));

    // A figure for a file that lacks events would mean nothing.
    const double events = figureIn(out, "events");
    const std::string report = run({TIDEMARK_COMMAND, "report", file, "--json"}).out;
    if (report.find("\"complete\": true") == std::string::npos ||
        report.find(fmt::format("\"frees\": {:.0f}", events / 2)) == std::string::npos)
        throw std::runtime_error(std::string(shape.name) + ": the capture is not whole");
    return {figureIn(floor.out, "cpu_ns_per_event"), figureIn(out, "cpu_ns_per_event"),
            (closedNs - figureIn(out, "first_event_ns")) / events,
            static_cast<double>(std::filesystem::file_size(file)) / events};
}

void printMedians(const Case& shape) {
    std::vector<Figures> rounds(kRounds);
    std::ranges::generate(rounds, [&] { return measure(shape); });
    const auto median = [&](auto figure) {
        std::ranges::sort(rounds, {}, figure);
        return std::invoke(figure, rounds[kRounds / 2]);
    };
    fmt::print("{:<26}{:>8.1f} ns{:>8.1f} ns{:>8.2f}x{:>10.1f} M/s{:>8.2f}x{:>9.2f} B\n",
               shape.name, median(&Figures::floorNs), median(&Figures::cpuNs),
               median([](const Figures& round) { return round.cpuNs / round.floorNs; }),
               1000 / median(&Figures::toFileNs),
               median([](const Figures& round) { return round.toFileNs / round.floorNs; }),
               median(&Figures::bytes));
    std::fflush(stdout);
}

}  // namespace

int main() try {
    fmt::print("churn.hpp, per event; medians of {} rounds of {} laps\n", kRounds, kLaps);
    fmt::print("{:<26}{:>11}{:>20}{:>23}{:>11}\n", "", "floor", "recording thread",
               "into the closed file", "on disk");
    printMedians({"no stacks"});
    printMedians({.name = "no stacks, over TCP", .overTcp = true});
    printMedians({.name = "no stacks, two threads", .threads = 2});
    printMedians({.name = "32-frame stacks", .frames = 32});
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}

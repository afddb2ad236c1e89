// What recording costs, beside the clock floor measured in the same run.
//   tidemark-bench-recording [ROUNDS [CASES]]     runs the first CASES rows of the table
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <functional>

#include "bench/measure.hpp"
#include "client/system/clock.hpp"

namespace tidemark::bench {
namespace {

using namespace testing;

constexpr int kLaps = 3;
// For the time to the closed file without stacks, as a multiple of the floor.
constexpr double kTargetToFile = 1.5;

struct Case {
    const char* name;
    int threads = 1;
    int frames = 0;
    bool overTcp = false;
    const char* manner = "plain";
};

constexpr std::array kCases{
    Case{"no stacks"},
    Case{.name = "no stacks, over TCP", .overTcp = true},
    Case{.name = "no stacks, after other threads", .manner = "second"},
    Case{.name = "no stacks, two threads", .threads = 2},
    Case{.name = "32-frame stacks", .frames = 32},
    Case{.name = "the same, descending each time", .frames = 32, .manner = "descending"}};

struct Round {
    double floorNs;
    double loopNs;
    double cpuNs;
    double toFileNs;
    double bytes;
};

Round measure(const Case& shape) {
    const ScratchFolder folder;
    const std::string file = folder / "churn.tide";
    Variables variables = confinedTo(folder, {{"TIDEMARK_STACKS", std::to_string(shape.frames)}});
    variables.insert(shape.overTcp ? Variables::value_type{"TIDEMARK_WAIT", "1"}
                                   : Variables::value_type{"TIDEMARK_OUTPUT", file});
    ChildProcess app({TIDEMARK_CHURN, std::to_string(shape.threads), std::to_string(kLaps),
                      std::to_string(shape.frames), shape.manner},
                     variables);
    if (shape.overTcp) run({TIDEMARK_COMMAND, "record", awaitAddress(app), "-o", file}, variables);
    const std::string out = app.wait().out;
    const auto closedNs = static_cast<double>(client::readClock(CLOCK_MONOTONIC));

    // A figure for a file that lacks events would mean nothing.
    const double events = figureIn(out, "events");
    const std::string report = run({TIDEMARK_COMMAND, "report", file, "--json"}, variables).out;
    if (report.find("\"complete\": true") == std::string::npos ||
        report.find(fmt::format("\"frees\": {:.0f}", events / 2)) == std::string::npos)
        throw std::runtime_error(std::string(shape.name) + ": the capture is not whole");
    return {figureIn(out, "floor_ns"), figureIn(out, "loop_ns"), figureIn(out, "recording_ns"),
            (closedNs - figureIn(out, "first_event_ns")) / events,
            static_cast<double>(std::filesystem::file_size(file)) / events};
}

void printMedians(const Case& shape, std::size_t count) {
    std::vector<Round> rounds(count);
    std::ranges::generate(rounds, [&] { return measure(shape); });
    const auto median = [&](auto figure) {
        std::ranges::sort(rounds, {}, figure);
        return std::invoke(figure, rounds[count / 2]);
    };
    const double toFile = median([](const Round& round) { return round.toFileNs / round.floorNs; });
    fmt::print("{:<30}{:>7.1f} ns{:>8.1f} ns{:>8.1f} ns{:>7.2f}x{:>9.1f} M/s{:>7.2f}x{:>8.2f} B",
               shape.name, median(&Round::floorNs), median(&Round::loopNs), median(&Round::cpuNs),
               median([](const Round& round) { return round.cpuNs / round.floorNs; }),
               1000 / median(&Round::toFileNs), toFile, median(&Round::bytes));
    if (shape.frames == 0) fmt::print("  {}", atMost(toFile, kTargetToFile, "x"));
    fmt::print("\n");
}

void measureRecording(const Words& arguments) {
    const std::size_t rounds = arguments.empty() ? 5 : std::max(1UL, std::stoul(arguments[0]));
    fmt::print("churn.hpp, per event; medians of {} rounds of {} laps\n", rounds, kLaps);
    fmt::print("{:<30}{:>10}{:>11}{:>19}{:>21}{:>10}\n", "", "floor", "bare loop",
               "recording thread", "to the closed file", "on disk");
    const std::size_t cases = arguments.size() > 1 ? std::stoul(arguments[1]) : kCases.size();
    for (std::size_t row = 0; row < std::min(cases, kCases.size()); ++row)
        printMedians(kCases[row], rounds);
}

}  // namespace
}  // namespace tidemark::bench

int main(int argc, char** argv) {
    return tidemark::bench::runBenchmark(argc, argv, tidemark::bench::measureRecording);
}

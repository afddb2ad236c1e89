// What recording costs, beside the clock floor measured in the same run.
#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "client/system/clock.hpp"
#include "support/child_process.hpp"

namespace {

using namespace tidemark::testing;

constexpr int kLaps = 3;

struct Case {
    const char* name;
    int threads = 1;
    int frames = 0;
    bool overTcp = false;
    const char* manner = "plain";
};

struct Figures {
    double floorNs;
    double loopNs;
    double cpuNs;
    double toFileNs;
    double bytes;
};

Figures measure(const Case& shape) {
    const ScratchFolder folder;
    const std::string file = folder / "churn.tide";
    Variables variables{{"TIDEMARK_RUNTIME_DIR", folder / "apps"},
                        {"TIDEMARK_STACKS", std::to_string(shape.frames)},
                        {"TIDEMARK_LISTEN", "127.0.0.1:0"}};
    variables.insert(shape.overTcp ? Variables::value_type{"TIDEMARK_WAIT", "1"}
                                   : Variables::value_type{"TIDEMARK_OUTPUT", file});
    ChildProcess app({TIDEMARK_CHURN, std::to_string(shape.threads), std::to_string(kLaps),
                      std::to_string(shape.frames), shape.manner},
                     variables);
    if (shape.overTcp) run({TIDEMARK_COMMAND, "record", awaitAddress(app), "-o", file}, variables);
    const std::string out = app.wait().out;
    const auto closedNs = static_cast<double>(tidemark::client::readClock(CLOCK_MONOTONIC));

    // A figure for a file that lacks events would mean nothing.
    const double events = figureIn(out, "events");
    const std::string report = run({TIDEMARK_COMMAND, "report", file, "--json"}).out;
    if (report.find("\"complete\": true") == std::string::npos ||
        report.find(fmt::format("\"frees\": {:.0f}", events / 2)) == std::string::npos)
        throw std::runtime_error(std::string(shape.name) + ": the capture is not whole");
    return {figureIn(out, "floor_ns"), figureIn(out, "loop_ns"), figureIn(out, "recording_ns"),
            (closedNs - figureIn(out, "first_event_ns")) / events,
            static_cast<double>(std::filesystem::file_size(file)) / events};
}

void printMedians(const Case& shape, std::size_t count) {
    std::vector<Figures> rounds(count);
    std::ranges::generate(rounds, [&] { return measure(shape); });
    const auto median = [&](auto figure) {
        std::ranges::sort(rounds, {}, figure);
        return std::invoke(figure, rounds[count / 2]);
    };
    fmt::print("{:<30}{:>7.1f} ns{:>8.1f} ns{:>8.1f} ns{:>7.2f}x{:>9.1f} M/s{:>7.2f}x{:>8.2f} B\n",
               shape.name, median(&Figures::floorNs), median(&Figures::loopNs),
               median(&Figures::cpuNs),
               median([](const Figures& round) { return round.cpuNs / round.floorNs; }),
               1000 / median(&Figures::toFileNs),
               median([](const Figures& round) { return round.toFileNs / round.floorNs; }),
               median(&Figures::bytes));
    std::fflush(stdout);
}

}  // namespace

int main(int argc, char** argv) try {
    const std::size_t rounds = argc > 1 ? std::max(1UL, std::stoul(argv[1])) : 5;
    fmt::print("churn.hpp, per event; medians of {} rounds of {} laps\n", rounds, kLaps);
    fmt::print("{:<30}{:>10}{:>11}{:>19}{:>21}{:>10}\n", "", "floor", "bare loop",
               "recording thread", "to the closed file", "on disk");
    for (const Case& shape :
         {Case{"no stacks"},
          {.name = "no stacks, over TCP", .overTcp = true},
          {.name = "no stacks, after other threads", .manner = "second"},
          {.name = "no stacks, two threads", .threads = 2},
          {.name = "32-frame stacks", .frames = 32},
          {.name = "the same, descending each time", .frames = 32, .manner = "descending"}})
        printMedians(shape, rounds);
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}

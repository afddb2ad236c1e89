// How recording, `report` and `diff` grow with the shapes that are hard for a profiler. Each is
// measured at its full size and at a tenth of it.
//   tidemark-bench-shapes [SHAPE[=COUNT]...]     SHAPE is an argument of shapes_app.cpp
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "bench/measure.hpp"

namespace tidemark::bench {
namespace {

constexpr double kTargetGrowth = 12;
// For a million stacks.
constexpr double kTargetSeconds = 2;
constexpr double kTargetMebibytes = 200;

struct Shape {
    std::string argument;
    std::uint64_t count;
    const char* counted;
    bool hasStacks = false;
};

const std::array kShapes{Shape{"stacks", 1'000'000, "distinct stacks", true},
                         Shape{"chain", 200'000, "sites on one chain of functions", true},
                         Shape{"recursion", 4096, "levels of recursion", true},
                         Shape{"pools", 4000, "pools"},
                         Shape{"labels", 1'000'000, "labels"},
                         Shape{"blocks", 10'000'000, "live blocks"},
                         Shape{"threads", 1000, "threads"},
                         Shape{"brief-threads", 100'000, "short-lived threads"}};

struct Stage {
    std::string name;
    Cost cost;
    bool isReading = true;
};

// The time is the app's, and the memory its collector's.
Cost recordShape(const Shape& shape, const std::string& capture,
                 const testing::ScratchFolder& folder) {
    testing::Variables variables = confinedTo(folder, {{"TIDEMARK_OUTPUT", capture}});
    if (!shape.hasStacks) variables.emplace("TIDEMARK_STACKS", "0");
    Cost cost = costOf({TIDEMARK_SHAPE, shape.argument, std::to_string(shape.count)}, variables);
    cost.mebibytes = peakMebibytesOf(testing::CollectorWatch::awaitUsage());
    return cost;
}

std::vector<Stage> measureStages(const Shape& shape) {
    const testing::ScratchFolder folder;
    const std::string before = folder / "before.tide";
    const std::string after = folder / "after.tide";
    std::vector<Stage> stages{
        {"the app, and its collector", recordShape(shape, before + ".unread", folder), false}};
    // A second run has other addresses, and an index of its own.
    recordShape(shape, after + ".unread", folder);
    // A first opening also looks up the symbols, so it needs captures that no reader has added to.
    const auto startAfresh = [&] {
        emptyCacheIn(folder);
        for (const std::string& capture : {before, after})
            std::filesystem::copy_file(capture + ".unread", capture,
                                       std::filesystem::copy_options::overwrite_existing);
    };
    for (const Words& command : {Words{TIDEMARK_COMMAND, "report", before},
                                 Words{TIDEMARK_COMMAND, "diff", before, after}}) {
        startAfresh();
        for (const char* opening : {", first opening", ", second opening"})
            stages.push_back({command[1] + opening, costOf(command, confinedTo(folder))});
    }
    startAfresh();
    // A figure for a capture that lacks events would mean nothing. The JSON goes to a file, since
    // it would raise this process's peak.
    const std::string check = R"("$0" report "$1" --json >"$2" && grep -q '"complete": true' "$2")";
    stages.push_back({"report --json, first opening",
                      costOf({"sh", "-c", check, TIDEMARK_COMMAND, before, folder / "json"},
                             confinedTo(folder))});
    return stages;
}

void printGrowth(const Shape& shape) {
    Shape tenth = shape;
    tenth.count /= 10;
    const std::vector<Stage> small = measureStages(tenth);
    const std::vector<Stage> large = measureStages(shape);
    fmt::print("\n{:<40}{:>21}{:>21}{:>16}\n", fmt::format("{} {}", shape.count, shape.counted),
               "a tenth", "full size", "growth");
    for (std::size_t stage = 0; stage < large.size(); ++stage) {
        const Cost& part = small[stage].cost;
        const Cost& whole = large[stage].cost;
        const double timeGrowth = whole.seconds / part.seconds;
        const double memoryGrowth = whole.mebibytes / part.mebibytes;
        fmt::print("  {:<38}{:>9.3f} s{:>6.0f} MiB{:>9.3f} s{:>6.0f} MiB{:>7.1f}x{:>7.1f}x  {}",
                   large[stage].name, part.seconds, part.mebibytes, whole.seconds, whole.mebibytes,
                   timeGrowth, memoryGrowth,
                   atMost(std::max(timeGrowth, memoryGrowth), kTargetGrowth, "x"));
        if (shape.argument == "stacks" && large[stage].isReading)
            fmt::print(" {} {}", atMost(whole.seconds, kTargetSeconds, " s"),
                       atMost(whole.mebibytes, kTargetMebibytes, " MiB"));
        fmt::print("\n");
    }
}

Shape shapeNamed(const std::string& argument) {
    const std::size_t equals = argument.find('=');
    const auto known = std::ranges::find(kShapes, argument.substr(0, equals), &Shape::argument);
    if (known == kShapes.end()) throw std::runtime_error("there is no shape " + argument);
    Shape shape = *known;
    if (equals != std::string::npos) shape.count = std::stoull(argument.substr(equals + 1));
    return shape;
}

void measureShapes(const Words& arguments) {
    const testing::CollectorWatch watch;
    fmt::print("Wall time and peak RSS, from one run each. A first opening has no stored index.\n");
    if (arguments.empty()) std::ranges::for_each(kShapes, printGrowth);
    for (const std::string& argument : arguments) printGrowth(shapeNamed(argument));
}

}  // namespace
}  // namespace tidemark::bench

int main(int argc, char** argv) {
    return tidemark::bench::runBenchmark(argc, argv, tidemark::bench::measureShapes);
}

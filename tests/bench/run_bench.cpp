// The time that `tidemark run` adds to real programs, beside heaptrack's in the same run. Then
// the CPU time that it spends on programs with much resident memory, or with many mappings.
//   tidemark-bench-run [ROUNDS [resident]]
// With `resident`, it leaves out the real programs.
#include <fmt/core.h>

#include <unistd.h>
#include <algorithm>
#include <array>
#include <cmath>
#include <sstream>

#include "bench/measure.hpp"

namespace tidemark::bench {
namespace {

constexpr const char* kIndexChurn = R"sql(
CREATE TABLE t(id INTEGER PRIMARY KEY, name TEXT, body TEXT);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 300000)
INSERT INTO t SELECT i, printf('name-%d', i * 7919 % 100003), printf('%.*c', 20 + i % 200, 'x')
FROM n;
CREATE INDEX by_name ON t(name);
SELECT count(*), sum(length(g)) FROM (SELECT group_concat(upper(body)) AS g FROM t GROUP BY name);
)sql";

constexpr const char* kJsonChurn = R"py(
import json
document = [{"id": i, "name": f"item {i}", "tags": [str(i % 7), str(i % 11)]} for i in range(20_000)]
for _ in range(12):
    document = json.loads(json.dumps(document))
print(len(document))
)py";

using BytesByStack = std::map<std::string, double>;

// A top site holds at least this share of the exact run's peak.
constexpr double kTopShare = 0.1;
// Sampled runs are short, and their cost is small beside the machine's noise.
constexpr int kSampledRunsPerRound = 3;

class Workload {
public:
    Workload(const char* name, Words command) : name_(name), command_(std::move(command)) {}

    void measureRound() {
        full_.push_back(secondsUnder({TIDEMARK_COMMAND, "run", "-o", capture_, "--"}));
        const BytesByStack exact = peakHolders();
        heaptrack_.push_back(secondsUnder({"heaptrack", "-o", folder_ / "heaptrack"}));
        for (int again = 0; again < kSampledRunsPerRound; ++again) {
            alone_.push_back(secondsUnder({}));
            sampled_.push_back(
                secondsUnder({TIDEMARK_COMMAND, "run", "--sample", "512K", "-o", capture_, "--"}));
            compareTopSites(exact, peakHolders());
        }
    }

    void printFull() const {
        const double alone = medianOf(alone_);
        fmt::print("{:<22}{:>8.2f} s{:>12.2f} s{:>10.2f} s{:>14.2f}\n", name_, alone,
                   medianOf(full_), medianOf(heaptrack_),
                   (medianOf(full_) - alone) / (medianOf(heaptrack_) - alone));
    }

    void printSampled() const {
        Figures ratios;
        std::ranges::transform(sampled_, alone_, std::back_inserter(ratios), std::divides());
        const double ofFastest = std::ranges::min(sampled_) / std::ranges::min(alone_);
        fmt::print("{:<22}{:>8.2f} s{:>12.2f} s{:>11.1f}%{:>13.1f}%\n", name_, medianOf(alone_),
                   medianOf(sampled_), 100 * (medianOf(ratios) - 1), 100 * (ofFastest - 1));
        for (const auto& [bytes, errors] : errorsBySiteBytes_)
            fmt::print(
                "  the site with {:4.1f} MB at the peak is off by {:4.1f}%, at worst {:4.1f}%\n",
                bytes, 100 * medianOf(errors), 100 * std::ranges::max(errors));
    }

private:
    double secondsUnder(Words profiler) const {
        profiler.insert(profiler.end(), command_.begin(), command_.end());
        return costOf(profiler, variables_).seconds;
    }

    BytesByStack peakHolders() const {
        std::istringstream lines(
            costOf({TIDEMARK_COMMAND, "export", capture_, "--format", "folded", "-o", "-"},
                   variables_)
                .output);
        BytesByStack holders;
        for (std::string line; std::getline(lines, line);)
            holders[line.substr(0, line.rfind(' '))] += std::stod(line.substr(line.rfind(' ')));
        return holders;
    }

    void compareTopSites(const BytesByStack& exact, BytesByStack estimated) {
        double peak = 0;
        for (const auto& [stack, bytes] : exact) peak += bytes;
        for (const auto& [stack, bytes] : exact)
            if (bytes >= kTopShare * peak)
                errorsBySiteBytes_[std::round(bytes / 1e5) / 10].push_back(
                    std::abs(estimated[stack] / bytes - 1));
    }

    const char* name_;
    Words command_;
    testing::ScratchFolder folder_;
    testing::Variables variables_ =
        confinedTo(folder_, {{"PYTHONMALLOC", "malloc"}, {"PYTHONHASHSEED", "0"}});
    std::string capture_ = folder_ / "run.tide";
    Figures alone_, full_, heaptrack_, sampled_;  // in seconds
    std::map<double, Figures, std::greater<>> errorsBySiteBytes_;
};

void printOwnCpuTime(const std::string& name, std::size_t count, std::size_t kibibytesEach) {
    const testing::ScratchFolder folder;
    const testing::Outcome outcome =
        testing::run({TIDEMARK_COMMAND, "run", "--no-scan", "-o", folder / "run.tide", "--",
                      TIDEMARK_MAPPINGS_APP, std::to_string(count), std::to_string(kibibytesEach)},
                     confinedTo(folder));
    if (outcome.status != 0) throw std::runtime_error(name + " failed: " + outcome.err);
    const double all = cpuSecondsOf(outcome.usage);
    const double own = all - testing::figureIn(outcome.out, "cpu");
    fmt::print("{:<22}{:>8.2f} s{:>12.2f} s{:>11.1f}%   {}\n", name, all, own, 100 * own / all,
               atMost(100 * own / all, 2, "%"));
}

void measureMappings() {
    const auto freeGibibytes =
        static_cast<std::size_t>(sysconf(_SC_AVPHYS_PAGES) * sysconf(_SC_PAGESIZE)) >> 30;
    const std::size_t gibibytes = std::clamp<std::size_t>(freeGibibytes * 7 / 8, 1, 16);
    fmt::print("\nThe CPU time of tidemark itself, with --no-scan\n");
    fmt::print("{:<22}{:>10}{:>14}{:>12}\n", "", "whole run", "tidemark", "share");
    printOwnCpuTime(fmt::format("{} GiB resident", gibibytes), 1, gibibytes << 20);
    printOwnCpuTime("50,000 mappings", 50'000, 32);
}

// What recording adds to the CPU time of the program's thread, for each event.
void measureHookedAllocator(int rounds) {
    const testing::ScratchFolder folder;
    const auto added = [&](const char* allocator) {
        const auto nanoseconds = [&](Words command) {
            command.insert(command.end(), {TIDEMARK_ALLOCATORS_APP, allocator});
            return testing::figureIn(costOf(command, confinedTo(folder, {})).output, "ns");
        };
        return nanoseconds({TIDEMARK_COMMAND, "run", "-o", folder / "run.tide", "--"}) -
               nanoseconds({});
    };
    Figures preloaded;
    Figures hooked;
    for (int round = 0; round < rounds; ++round) {
        preloaded.push_back(added("malloc"));
        hooked.push_back(added("prefixed"));
    }
    fmt::print("\nAdded to each allocation and free; medians of {} rounds\n", rounds);
    fmt::print("{:<22}{:>10}{:>14}{:>12}   target 1\n", "", "malloc", "hooked", "ratio");
    fmt::print("{:<22}{:>7.1f} ns{:>11.1f} ns{:>12.2f}\n", "jemalloc, linked in",
               medianOf(preloaded), medianOf(hooked), medianOf(hooked) / medianOf(preloaded));
}

void measurePrograms(int rounds) {
    std::array<Workload, 2> workloads{{
        {"sqlite3, index churn", {"sqlite3", ":memory:", kIndexChurn}},
        {"python3, JSON churn", {"/usr/bin/python3", "-c", kJsonChurn}},
    }};
    for (int round = 0; round < rounds; ++round)
        for (Workload& workload : workloads) workload.measureRound();

    fmt::print("Real programs with full stacks, to the saved file; medians of {} rounds\n", rounds);
    fmt::print("{:<22}{:>10}{:>14}{:>12}{:>14}   target 0.25\n", "", "alone", "tidemark run",
               "heaptrack", "added, ratio");
    for (const Workload& workload : workloads) workload.printFull();
    fmt::print("\nThe same with --sample 512K; medians of {} pairs of runs\n",
               rounds * kSampledRunsPerRound);
    fmt::print("{:<22}{:>10}{:>14}{:>12}{:>14}   targets 5%, and 10% off\n", "", "alone",
               "tidemark run", "added", "best to best");
    for (const Workload& workload : workloads) workload.printSampled();
}

void measureRuns(const Words& arguments) {
    const int rounds = arguments.empty() ? 5 : std::max(std::stoi(arguments[0]), 1);
    if (arguments.size() < 2 || arguments[1] != "resident") measurePrograms(rounds);
    measureHookedAllocator(rounds);
    measureMappings();
}

}  // namespace
}  // namespace tidemark::bench

int main(int argc, char** argv) {
    return tidemark::bench::runBenchmark(argc, argv, tidemark::bench::measureRuns);
}

// What the scans at exit add to `tidemark run`, beside the same run with --no-scan, and how long a
// running program stands still for one.
//   tidemark-bench-scan [BLOCKS [SHAPE...]]
#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <nlohmann/json.hpp>

#include "support/child_process.hpp"

namespace {

using namespace tidemark::testing;
using Words = std::vector<std::string>;

constexpr int kShortRounds = 21;

struct Cost {
    double seconds = 0;
    double peakBytes = 0;  // of `tidemark` itself
};

class ScanBench {
public:
    void measureGitLog() {
        const Words command{"git", "-C", TIDEMARK_SOURCE_DIR, "log"};
        std::vector<double> without;
        std::vector<double> with;
        for (int round = 0; round < kShortRounds; ++round) {
            without.push_back(costOf(command, false).seconds);
            with.push_back(costOf(command, true).seconds);
        }
        std::ranges::sort(without);
        std::ranges::sort(with);
        const double before = without[kShortRounds / 2] * 1e3;
        const double after = with[kShortRounds / 2] * 1e3;
        fmt::print("git log takes {:.0f} ms with --no-scan, and the scan adds {:.0f} ms.\n\n",
                   before, after - before);
    }

    void measureHeap(const std::string& shape, std::uint64_t blocks) {
        const Words command{TIDEMARK_HEAP_APP, shape, std::to_string(blocks)};
        const Cost without = costOf(command, false);
        const Cost with = costOf(command, true);
        fmt::print("{:<10}{:>10.2f} s{:>12.2f} s{:>15.0f} B{:>12.2f} s\n", shape, without.seconds,
                   with.seconds - without.seconds,
                   (with.peakBytes - without.peakBytes) / static_cast<double>(blocks),
                   livePauseOf(command));
        std::fflush(stdout);
    }

private:
    Words profiled(Words command, bool scans) const {
        command.insert(command.begin(),
                       {TIDEMARK_COMMAND, "run", "-o", folder_ / "scan.tide", "--"});
        if (!scans) command.insert(command.begin() + 2, "--no-scan");
        return command;
    }

    // The last of its memory is read as it prints its first figures, before it reads the capture.
    Cost costOf(const Words& command, bool scans) const {
        const auto start = std::chrono::steady_clock::now();
        const Outcome outcome = run(profiled(command, scans), variables_);
        if (outcome.status != 0) throw std::runtime_error(outcome.err);
        return {std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count(),
                1024.0 * static_cast<double>(outcome.usage.ru_maxrss)};
    }

    double livePauseOf(Words command) const {
        command.emplace_back("wait");
        ChildProcess program(profiled(command, false), variables_);
        const std::string pid =
            std::to_string(static_cast<int>(figureIn(program.awaitOutput("\n"), "pid")));
        const Outcome scanned = run({TIDEMARK_COMMAND, "scan", pid, "--json"}, variables_);
        program.sendLine();
        program.wait();
        return nlohmann::json::parse(scanned.out)["scan"]["pause_ns"].get<double>() / 1e9;
    }

    ScratchFolder folder_;
    Variables variables_{{"TIDEMARK_LISTEN", "127.0.0.1:0"},
                         {"TIDEMARK_RUNTIME_DIR", folder_ / "apps"}};
};

}  // namespace

int main(int argc, char** argv) try {
    const std::uint64_t blocks = argc > 1 ? std::stoull(argv[1]) : 10'000'000;
    const Words shapes =
        argc > 2 ? Words(argv + 2, argv + argc) : Words{"list", "lost", "table", "tree", "tangle"};
    ScanBench bench;
    bench.measureGitLog();
    fmt::print("{} blocks of 100 B\n{:<10}{:>12}{:>14}{:>17}{:>14}\n", blocks, "shape", "--no-scan",
               "scans add", "and per block", "live pause");
    for (const std::string& shape : shapes) bench.measureHeap(shape, blocks);
} catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
}

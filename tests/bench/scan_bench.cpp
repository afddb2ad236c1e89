// What the scans at exit add to `tidemark run`, beside the same run with --no-scan, and how long a
// running program stands still for one.
//   tidemark-bench-scan [BLOCKS [SHAPE...]]
#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <fstream>
#include <nlohmann/json.hpp>

#include "support/child_process.hpp"

namespace {

using namespace tidemark::testing;
using Words = std::vector<std::string>;

constexpr int kShortRounds = 21;
constexpr int kLongRounds = 3;

struct LiveScan {
    double pauseSeconds = 0;
    double addedBytes = 0;  // to the peak of `tidemark` itself
};

template <class Figures>
double medianOf(Figures figures) {
    std::ranges::sort(figures);
    return figures[figures.size() / 2];
}

class ScanBench {
public:
    void measureGitLog() {
        const Words command{"git", "-C", TIDEMARK_SOURCE_DIR, "log"};
        std::vector<double> without;
        std::vector<double> with;
        for (int round = 0; round < kShortRounds; ++round) {
            without.push_back(secondsOf(command, false));
            with.push_back(secondsOf(command, true));
        }
        const double before = medianOf(without) * 1e3;
        const double after = medianOf(with) * 1e3;
        fmt::print("git log takes {:.0f} ms with --no-scan, and the scan adds {:.0f} ms.\n\n",
                   before, after - before);
    }

    void measureHeap(const std::string& shape, std::uint64_t blocks) {
        const Words command{TIDEMARK_HEAP_APP, shape, std::to_string(blocks)};
        std::array<double, kLongRounds> without{};
        std::array<double, kLongRounds> with{};
        for (int round = 0; round < kLongRounds; ++round) {
            without.at(round) = secondsOf(command, false);
            with.at(round) = secondsOf(command, true);
        }
        const LiveScan live = scanLive(command);
        fmt::print("{:<10}{:>10.2f} s{:>12.2f} s{:>12.2f} s{:>15.0f} B\n", shape, medianOf(without),
                   medianOf(with) - medianOf(without), live.pauseSeconds,
                   live.addedBytes / static_cast<double>(blocks));
        std::fflush(stdout);
    }

private:
    Words profiled(Words command, bool scans) const {
        command.insert(command.begin(),
                       {TIDEMARK_COMMAND, "run", "-o", folder_ / "scan.tide", "--"});
        if (!scans) command.insert(command.begin() + 2, "--no-scan");
        return command;
    }

    double secondsOf(const Words& command, bool scans) const {
        const auto start = std::chrono::steady_clock::now();
        const Outcome outcome = run(profiled(command, scans), variables_);
        if (outcome.status != 0) throw std::runtime_error(outcome.err);
        return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    }

    // The memory is measured here, because at exit the summary of the capture takes more.
    LiveScan scanLive(Words command) const {
        command.emplace_back("wait");
        ChildProcess program(profiled(command, false), variables_);
        const auto pid = static_cast<int>(figureIn(program.awaitOutput("\n"), "pid"));
        const std::string profiler = fmt::format("/proc/{}/", program.pid());
        const auto peakBytes = [&] {
            const std::string status = readFile(profiler + "status");
            return 1024 * std::stod(status.substr(status.find("VmHWM:") + 6));
        };
        std::ofstream(profiler + "clear_refs") << "5";  // the peak starts again from here
        const double before = peakBytes();
        const Outcome scanned =
            run({TIDEMARK_COMMAND, "scan", std::to_string(pid), "--json"}, variables_);
        const LiveScan live{
            nlohmann::json::parse(scanned.out)["scan"]["pause_ns"].get<double>() / 1e9,
            peakBytes() - before};
        program.sendLine();
        program.wait();
        return live;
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
    fmt::print("{} blocks of 100 B\n{:<10}{:>12}{:>14}{:>14}{:>17}\n", blocks, "shape", "--no-scan",
               "scans add", "live pause", "memory a block");
    for (const std::string& shape : shapes) bench.measureHeap(shape, blocks);
} catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
}

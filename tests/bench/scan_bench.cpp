// What the scans at exit add to `tidemark run`, beside the same run with --no-scan, and how long a
// running program stands still for one.
//   tidemark-bench-scan [BLOCKS [SHAPE...]]
#include <fmt/core.h>

#include <fstream>

#include "bench/measure.hpp"

namespace tidemark::bench {
namespace {

using namespace testing;

constexpr int kShortRounds = 21;
constexpr int kLongRounds = 3;

struct LiveScan {
    double pauseSeconds = 0;
    double addedBytes = 0;  // to the peak of `tidemark` itself
};

class ScanBench {
public:
    void measureGitLog() {
        const Words command{"git", "-C", TIDEMARK_SOURCE_DIR, "log"};
        Figures without;
        Figures with;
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
        Figures without;
        Figures with;
        for (int round = 0; round < kLongRounds; ++round) {
            without.push_back(secondsOf(command, false));
            with.push_back(secondsOf(command, true));
        }
        const LiveScan live = scanLive(command);
        fmt::print("{:<10}{:>10.2f} s{:>12.2f} s{:>12.2f} s{:>15.0f} B\n", shape, medianOf(without),
                   medianOf(with) - medianOf(without), live.pauseSeconds,
                   live.addedBytes / static_cast<double>(blocks));
    }

private:
    Words profiled(Words command, bool scans) const {
        command.insert(command.begin(),
                       {TIDEMARK_COMMAND, "run", "-o", folder_ / "scan.tide", "--"});
        if (!scans) command.insert(command.begin() + 2, "--no-scan");
        return command;
    }

    double secondsOf(const Words& command, bool scans) const {
        return costOf(profiled(command, scans), variables_).seconds;
    }

    // The memory is measured here, because at exit the summary of the capture takes more.
    LiveScan scanLive(Words command) const {
        command.emplace_back("wait");
        ChildProcess program(profiled(command, false), variables_);
        const auto pid = static_cast<int>(figureIn(program.awaitOutput("\n"), "pid"));
        const std::string status = readFile(fmt::format("/proc/{}/status", pid));
        const pid_t collector = std::stoi(status.substr(status.find("PPid:") + 5));
        const auto peakBytes = [&] { return statusMebibytesOf(collector, "VmHWM") * (1 << 20); };
        // The peak starts again from here.
        std::ofstream(fmt::format("/proc/{}/clear_refs", collector)) << "5";
        const double before = peakBytes();
        const std::string json =
            costOf({TIDEMARK_COMMAND, "scan", std::to_string(pid), "--json"}, variables_).output;
        const std::string field = "\"pause_ns\":";
        const LiveScan live{std::stod(json.substr(json.find(field)).substr(field.size())) / 1e9,
                            peakBytes() - before};
        program.sendLine();
        program.wait();
        return live;
    }

    ScratchFolder folder_;
    Variables variables_ = confinedTo(folder_);
};

void measureScans(const Words& arguments) {
    const std::uint64_t blocks = arguments.empty() ? 10'000'000 : std::stoull(arguments[0]);
    const Words shapes = arguments.size() > 1 ? Words(arguments.begin() + 1, arguments.end())
                                              : Words{"list", "lost", "table", "tree", "tangle"};
    ScanBench bench;
    bench.measureGitLog();
    fmt::print("{} blocks of 100 B\n{:<10}{:>12}{:>14}{:>14}{:>17}\n", blocks, "shape", "--no-scan",
               "scans add", "live pause", "memory a block");
    for (const std::string& shape : shapes) bench.measureHeap(shape, blocks);
}

}  // namespace
}  // namespace tidemark::bench

int main(int argc, char** argv) {
    return tidemark::bench::runBenchmark(argc, argv, tidemark::bench::measureScans);
}

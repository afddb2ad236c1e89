// What `import torch` costs under `tidemark run`, beside memray and heaptrack, and what it takes to
// read that capture. The program has hundreds of thousands of deep stacks, native and Python.
//   tidemark-bench-torch PYTHON [ROUNDS]     PYTHON must have PyTorch and memray
#include <fmt/core.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "bench/measure.hpp"

namespace tidemark::bench {
namespace {

constexpr double kTargetCpuRatio = 1.4;
constexpr double kTargetAddedMebibytes = 100;
constexpr double kTargetReportSeconds = 1;
constexpr double kTargetReportMebibytes = 150;

// Finds the processes that descend from this one, and reads each other process only once.
class Descendants {
public:
    double residentMebibytes() {
        double sum = 0;
        for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
            const pid_t process = std::atoi(entry.path().filename().c_str());
            if (process != getpid() && descends(process))
                sum += statusMebibytesOf(process, "VmRSS");
        }
        return sum;
    }

private:
    bool descends(pid_t process) {
        if (const auto known = descends_.find(process); known != descends_.end())
            return known->second;
        const std::string status = testing::readFile(fmt::format("/proc/{}/status", process));
        const std::size_t at = status.find("\nPPid:");
        const bool found = at != std::string::npos && descends(std::stoi(status.substr(at + 6)));
        return descends_[process] = found;
    }

    std::map<pid_t, bool> descends_{{0, false}, {getpid(), true}};
};

double cpuSecondsOfChildren() {
    rusage usage{};
    getrusage(RUSAGE_CHILDREN, &usage);
    return cpuSecondsOf(usage);
}

// One way to run the program. Its figures cover every process that the command starts.
struct Profiler {
    const char* name;
    Words command;
    int rounds;
    Figures seconds{}, cpuSeconds{}, mebibytes{};

    void measure(const testing::Variables& variables) {
        const testing::CollectorWatch adoptsOrphans;
        const double cpuBefore = cpuSecondsOfChildren();
        double together = 0;
        std::jthread sampler([&](const std::stop_token& stop) {
            for (Descendants processes; !stop.stop_requested();) {
                together = std::max(together, processes.residentMebibytes());
                std::this_thread::sleep_for(std::chrono::milliseconds(10));
            }
        });
        const Cost cost = costOf(command, variables);
        while (wait(nullptr) > 0) continue;
        sampler = {};
        seconds.push_back(cost.seconds);
        cpuSeconds.push_back(cpuSecondsOfChildren() - cpuBefore);
        // The samples can miss a brief peak, but the kernel knows that of each single process.
        mebibytes.push_back(std::max(together, cost.mebibytes));
    }

    double cpuRatioTo(const Profiler& alone) const {
        return medianOf(cpuSeconds) / medianOf(alone.cpuSeconds);
    }
    double mebibytesAddedTo(const Profiler& alone) const {
        return medianOf(mebibytes) - medianOf(alone.mebibytes);
    }
};

void printRecordingCosts(const std::vector<Profiler>& profilers) {
    const Profiler& alone = profilers[0];
    const Profiler& tidemark = profilers[1];
    const Profiler& memray = profilers[2];
    fmt::print("import torch, with all of each tool's processes together; medians\n");
    fmt::print("{:<18}{:>8}{:>11}{:>19}{:>12}{:>12}\n", "", "rounds", "wall time", "CPU time",
               "peak RSS", "added");
    for (const Profiler& profiler : profilers)
        fmt::print("{:<18}{:>8}{:>9.2f} s{:>9.2f} s{:>7.2f}x{:>8.0f} MiB{:>8.0f} MiB\n",
                   profiler.name, profiler.rounds, medianOf(profiler.seconds),
                   medianOf(profiler.cpuSeconds), profiler.cpuRatioTo(alone),
                   medianOf(profiler.mebibytes), profiler.mebibytesAddedTo(alone));
    const double ratio = tidemark.cpuRatioTo(alone);
    const double added = tidemark.mebibytesAddedTo(alone);
    fmt::print("tidemark run takes {:.2f}x the CPU time {}; against memray {}\n", ratio,
               atMost(ratio, kTargetCpuRatio, "x"), atMost(ratio, memray.cpuRatioTo(alone), "x"));
    fmt::print("tidemark run adds {:.0f} MiB {}\n", added,
               atMost(added, kTargetAddedMebibytes, " MiB"));
}

void printReportCosts(const std::string& capture, const testing::ScratchFolder& folder) {
    emptyCacheIn(folder);
    fmt::print("The capture takes {:.1f} MB\n",
               static_cast<double>(std::filesystem::file_size(capture)) / 1e6);
    for (const char* opening : {"first", "second"}) {
        const Cost cost = costOf({TIDEMARK_COMMAND, "report", capture}, confinedTo(folder));
        fmt::print("report, {} opening: {:.2f} s {}, {:.0f} MiB {}\n", opening, cost.seconds,
                   atMost(cost.seconds, kTargetReportSeconds, " s"), cost.mebibytes,
                   atMost(cost.mebibytes, kTargetReportMebibytes, " MiB"));
    }
}

void measureImport(const Words& arguments) {
    if (arguments.empty()) throw std::runtime_error("name a Python that has PyTorch and memray");
    const std::string& python = arguments[0];
    const int rounds = arguments.size() > 1 ? std::max(std::stoi(arguments[1]), 1) : 5;
    const testing::ScratchFolder folder;
    const std::string capture = folder / "torch.tide";
    const std::string program = "import torch";
    // The last two are slow, and no target depends on them.
    std::vector<Profiler> profilers{
        {"alone", {python, "-c", program}, rounds},
        {"tidemark run",
         {TIDEMARK_COMMAND, "run", "-o", capture, "--", python, "-c", program},
         rounds},
        {"memray",
         {python, "-m", "memray", "run", "-fo", folder / "memray", "-c", program},
         rounds},
        {"memray --native",
         {python, "-m", "memray", "run", "--native", "-fo", folder / "memray", "-c", program},
         1},
        {"heaptrack", {"heaptrack", "-o", folder / "heaptrack", python, "-c", program}, 1}};
    // This fills the page cache, and compiles what has no bytecode yet.
    costOf({python, "-c", "import torch, memray.commands"}, confinedTo(folder));
    for (int round = 0; round < rounds; ++round)
        for (Profiler& profiler : profilers) {
            emptyCacheIn(folder);
            if (round < profiler.rounds) profiler.measure(confinedTo(folder));
        }
    printRecordingCosts(profilers);
    printReportCosts(capture, folder);
}

}  // namespace
}  // namespace tidemark::bench

int main(int argc, char** argv) {
    return tidemark::bench::runBenchmark(argc, argv, tidemark::bench::measureImport);
}

// How long `tidemark attach` makes a process stand still, and what malloc costs it afterwards.
//   tidemark-bench-attach
#include <fmt/core.h>
#include <sched.h>
#include <algorithm>

#include "bench/measure.hpp"

namespace tidemark::bench {
namespace {

using namespace testing;

constexpr int kPauseRounds = 5;
constexpr int kProcessPairs = 9;
constexpr int kChurnRounds = 11;

class AttachedApp {
public:
    AttachedApp(const std::string& mode, int idleThreads, int heapMebibytes)
        : app_({TIDEMARK_ATTACHED_APP, mode, std::to_string(idleThreads),
                std::to_string(heapMebibytes)}) {
        app_.awaitOutput("ready");
    }

    void visit(bool scans) const {
        Words command{
            TIDEMARK_COMMAND, "attach", std::to_string(app_.pid()), "-o", folder_ / "attached.tide",
            "--duration",     "200ms"};
        if (!scans) command.emplace_back("--no-scan");
        costOf(command, confinedTo(folder_));
    }

    double pauseMillisecondsOfVisit(bool scans) {
        app_.sendLine();
        visit(scans);
        app_.sendLine();
        return answer() * 1e3;
    }

    double churnNanoseconds() {
        app_.sendLine();
        return answer();
    }

    // The cores of one machine can differ by more than the target.
    void keepOnCore(int core) const {
        cpu_set_t cores;
        CPU_ZERO(&cores);
        CPU_SET(core, &cores);
        sched_setaffinity(app_.pid(), sizeof cores, &cores);
    }

private:
    double answer() {
        ++answers_;
        return figureIn(app_.awaitOutput(fmt::format("end{}.", answers_)),
                        fmt::format("answer{}", answers_));
    }

    ScratchFolder folder_;
    ChildProcess app_;
    int answers_ = 0;
};

void measurePauses(int idleThreads, int heapMebibytes) {
    Figures first;
    Figures again;
    Figures withScan;
    for (int round = 0; round < kPauseRounds; ++round) {
        AttachedApp app("watch", idleThreads, heapMebibytes);
        first.push_back(app.pauseMillisecondsOfVisit(false));
        again.push_back(app.pauseMillisecondsOfVisit(false));
        withScan.push_back(app.pauseMillisecondsOfVisit(true));
    }
    fmt::print("{:>7}{:>7} MiB{:>10.1f} ms {:<24}{:>7.1f} ms{:>12.1f} ms\n", idleThreads + 1,
               heapMebibytes, medianOf(first), atMost(medianOf(first), 100, "ms"), medianOf(again),
               medianOf(withScan));
}

// Each process has a layout of its own, which changes its speed, so each is compared with itself.
// Another that is left alone shows what the machine has changed meanwhile.
void measureCostAfterLeaving() {
    Figures changes;
    for (int pair = 0; pair < kProcessPairs; ++pair) {
        AttachedApp visited("churn", 0, 0);
        AttachedApp alone("churn", 0, 0);
        const int core = sched_getcpu();
        visited.keepOnCore(core);
        alone.keepOnCore(core);
        const auto ratio = [&] {
            Figures ratios;
            for (int round = 0; round < kChurnRounds; ++round)
                ratios.push_back(visited.churnNanoseconds() / alone.churnNanoseconds());
            return medianOf(ratios);
        };
        const double before = ratio();
        visited.visit(true);
        changes.push_back((ratio() / before - 1) * 100);
    }
    fmt::print(
        "\nAfter leaving, a loop of malloc and free takes {:+.2f}% of CPU time {}; from {:+.2f}% "
        "to {:+.2f}% in single processes.\n",
        medianOf(changes), atMost(medianOf(changes), 1, "%"), std::ranges::min(changes),
        std::ranges::max(changes));
}

void measureAttaching(const Words& /*arguments*/) {
    fmt::print("The longest pause from attaching to leaving\n{:>7}{:>11}{:>13}{:>35}{:>15}\n",
               "threads", "heap", "first visit", "later visit", "with the scan");
    measurePauses(0, 16);
    measurePauses(15, 16);
    measurePauses(255, 16);
    measurePauses(15, 512);
    measureCostAfterLeaving();
}

}  // namespace
}  // namespace tidemark::bench

int main(int argc, char** argv) {
    return tidemark::bench::runBenchmark(argc, argv, tidemark::bench::measureAttaching);
}

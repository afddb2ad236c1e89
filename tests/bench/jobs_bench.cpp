// What each short child of a job costs under `tidemark run`, with a limit of 1,024 descriptors, and
// how long the job then takes to report and to check.
//   tidemark-bench-jobs [CHILDREN]
#include <fmt/core.h>

#include <filesystem>

#include "bench/measure.hpp"

namespace tidemark::bench {
namespace {

using namespace testing;

void measureChildren(const std::string& mode, int children) {
    const ScratchFolder folder;
    const std::string capture = folder / "job.tide";
    const auto millisecondsEach = [&](Words command) {
        command.insert(command.begin(), {"prlimit", "--nofile=1024"});
        command.insert(command.end(), {TIDEMARK_CHILDREN_APP, mode, std::to_string(children)});
        const Outcome outcome = run(command, confinedTo(folder));
        if (outcome.status != 0) throw std::runtime_error(outcome.err);
        return cpuSecondsOf(outcome.usage) * 1e3 / children;
    };
    const double alone = millisecondsEach({});
    const double added = millisecondsEach({TIDEMARK_COMMAND, "run", "-o", capture, "--"}) - alone;
    const Cost report = costOf({TIDEMARK_COMMAND, "report", capture}, confinedTo(folder));
    // It fails if a child is missing or incomplete.
    const Cost check = costOf({TIDEMARK_COMMAND, "check", capture}, confinedTo(folder));
    fmt::print("{} children by {}, in {:.1f} MB\n", children, mode,
               static_cast<double>(std::filesystem::file_size(capture)) / 1e6);
    fmt::print("  Each takes {:.2f} ms of CPU alone, and recording adds {:.2f} ms {}\n", alone,
               added, atMost(added, 0.5, "ms"));
    fmt::print("  report takes {:.2f} s {}, and check {:.2f} s\n", report.seconds,
               atMost(report.seconds, 1, "s"), check.seconds);
}

void measureJobs(const Words& arguments) {
    const int children = arguments.empty() ? 10'000 : std::stoi(arguments[0]);
    measureChildren("fork", children);
    measureChildren("exec", children);
}

}  // namespace
}  // namespace tidemark::bench

int main(int argc, char** argv) {
    return tidemark::bench::runBenchmark(argc, argv, tidemark::bench::measureJobs);
}

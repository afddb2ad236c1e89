// What the benchmarks share: running a command for its cost, and printing a figure beside its
// target.
#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "support/child_process.hpp"

namespace tidemark::bench {

using Clock = std::chrono::steady_clock;
using Words = std::vector<std::string>;
using Figures = std::vector<double>;

double secondsSince(Clock::time_point start);
double percentileOf(Figures figures, std::size_t percent);
double medianOf(Figures figures);

double cpuSecondsOf(const rusage& usage);
double peakMebibytesOf(const rusage& usage);
// A field of /proc/PID/status, such as "VmRSS". It is 0 once the process has ended.
double statusMebibytesOf(pid_t process, const std::string& field);

// Keeps the list of running apps, the viewer's settings and the cache of indexes in `folder`. A
// capture that is first read with these variables has no index yet.
testing::Variables confinedTo(const testing::ScratchFolder& folder, testing::Variables more = {});
void emptyCacheIn(const testing::ScratchFolder& folder);

struct Cost {
    double seconds = 0;    // by the wall clock
    double mebibytes = 0;  // the peak RSS of the largest process
    std::string output;
};

// Throws if the command fails. The kernel counts this process's own peak RSS as the start of the
// command's, so a benchmark must stay small.
Cost costOf(const Words& command, const testing::Variables& variables);

// Such as "(at most 2 s: met)". A figure that misses its target has the word MISSED.
std::string atMost(double figure, double target, const std::string& unit);
std::string atLeast(double figure, double target, const std::string& unit);

// Runs a benchmark on the program's arguments, and returns the exit status.
int runBenchmark(int argc, char** argv, void (*benchmark)(const Words& arguments));

}  // namespace tidemark::bench

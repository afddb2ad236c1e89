#include "bench/measure.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace tidemark::bench {

double secondsSince(Clock::time_point start) {
    return std::chrono::duration<double>(Clock::now() - start).count();
}

double percentileOf(Figures figures, std::size_t percent) {
    std::ranges::sort(figures);
    return figures.at(figures.size() * percent / 100);
}

double medianOf(Figures figures) { return percentileOf(std::move(figures), 50); }

double cpuSecondsOf(const rusage& usage) {
    return static_cast<double>(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
           static_cast<double>(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

double peakMebibytesOf(const rusage& usage) { return static_cast<double>(usage.ru_maxrss) / 1024; }

double statusMebibytesOf(pid_t process, const std::string& field) {
    const std::string status = testing::readFile(fmt::format("/proc/{}/status", process));
    const std::size_t at = status.find(field + ":");
    return at == std::string::npos ? 0 : std::stod(status.substr(at + field.size() + 1)) / 1024;
}

testing::Variables confinedTo(const testing::ScratchFolder& folder, testing::Variables more) {
    more.insert({{"TIDEMARK_LISTEN", "127.0.0.1:0"},
                 {"TIDEMARK_RUNTIME_DIR", folder / "apps"},
                 {"XDG_CACHE_HOME", folder / "cache"},
                 {"XDG_CONFIG_HOME", folder / "config"},
                 // With a display, heaptrack would open its own viewer.
                 {"DISPLAY", ""}});
    return more;
}

void emptyCacheIn(const testing::ScratchFolder& folder) {
    std::filesystem::remove_all(folder / "cache");
}

Cost costOf(const Words& command, const testing::Variables& variables) {
    const Clock::time_point start = Clock::now();
    testing::Outcome outcome = testing::run(command, variables);
    if (outcome.status != 0) throw std::runtime_error(command[0] + " failed: " + outcome.err);
    return {secondsSince(start), peakMebibytesOf(outcome.usage), std::move(outcome.out)};
}

std::string atMost(double figure, double target, const std::string& unit) {
    return fmt::format("(at most {:.4g}{}: {})", target, unit, figure <= target ? "met" : "MISSED");
}

std::string atLeast(double figure, double target, const std::string& unit) {
    return fmt::format("(at least {:.4g}{}: {})", target, unit,
                       figure >= target ? "met" : "MISSED");
}

int runBenchmark(int argc, char** argv, void (*benchmark)(const Words& arguments)) try {
    std::setvbuf(stdout, nullptr, _IOLBF, 0);
    benchmark({argv + 1, argv + argc});
    return 0;
} catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
}

}  // namespace tidemark::bench

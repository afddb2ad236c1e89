// What it takes to follow an app that makes 5 million events a second, without the viewer's window.
//   tidemark-bench-live [SECONDS]
#include <fmt/core.h>
#include <sched.h>
#include <unistd.h>

#include <thread>

#include "bench/measure.hpp"
#include "server/query/overview.hpp"
#include "server/source/session/session.hpp"

namespace tidemark::bench {
namespace {

using namespace server;
using namespace std::chrono_literals;

constexpr int kMillionsPerSecond = 5;

double behindMs(const Capture& capture) {
    const Overview& overview = overviewOf(capture);
    const auto newest = std::chrono::nanoseconds(overview.process.startUnixNs + overview.end);
    const auto now = std::chrono::system_clock::now().time_since_epoch();
    return std::chrono::duration<double, std::milli>(now - newest).count();
}

void runOn(const cpu_set_t& cpus) { sched_setaffinity(0, sizeof cpus, &cpus); }

// The reader gets one core, and the app the others.
void measureLive(const Words& arguments) {
    const int seconds = arguments.empty() ? 20 : std::stoi(arguments[0]);
    cpu_set_t own{};
    cpu_set_t others{};
    CPU_SET(sched_getcpu(), &own);
    sched_getaffinity(0, sizeof others, &others);
    CPU_XOR(&others, &others, &own);
    runOn(others);
    const testing::ScratchFolder folder;
    const testing::ChildProcess app(
        {TIDEMARK_SERVICE, std::to_string(kMillionsPerSecond * (seconds + 1)),
         std::to_string(kMillionsPerSecond * 1e6)},
        confinedTo(
            folder,
            {{"TIDEMARK_TOKEN", "bench"}, {"TIDEMARK_STACKS", "1"}, {"TIDEMARK_WAIT", "1"}}));
    runOn(own);
    setenv("XDG_CACHE_HOME", (folder / "cache").c_str(), 1);
    const std::unique_ptr<Session> session =
        Session::connect(protocol::parseEndpoint(testing::awaitAddress(app)).value(), "bench");
    const Clock::time_point start = Clock::now();
    const auto length = std::chrono::milliseconds(std::chrono::seconds(seconds));
    Figures behind;
    std::string resident;
    for (int quarter = 1; quarter <= 4; ++quarter) {
        while (Clock::now() < start + length * quarter / 4) {
            std::this_thread::sleep_for(10ms);
            if (const CapturePtr capture = session->capture()) behind.push_back(behindMs(*capture));
        }
        resident += fmt::format(" {:.0f}", statusMebibytesOf(getpid(), "VmRSS"));
    }
    if (!session->capture()) throw std::runtime_error(session->status().message);
    const Overview overview = overviewOf(*session->capture());
    const double cpuSeconds = static_cast<double>(std::clock()) / CLOCKS_PER_SEC;
    fmt::print(
        "Live for {} s: {:.1f} M events/s on {:.2f} cores, {} gaps, "
        "{:.0f} ms behind (99%: {:.0f} ms)\n"
        "MiB resident after each quarter:{}\n",
        seconds, static_cast<double>(overview.events) / 1e6 / seconds, cpuSeconds / seconds,
        overview.gaps.size(), percentileOf(behind, 50), percentileOf(behind, 99), resident);
}

}  // namespace
}  // namespace tidemark::bench

int main(int argc, char** argv) {
    return tidemark::bench::runBenchmark(argc, argv, tidemark::bench::measureLive);
}

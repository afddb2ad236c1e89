// What it takes to read a long capture, from a file and live.
//   tidemark-bench-opening                  makes captures of two sizes, and measures both
//   tidemark-bench-opening FILE             measures one capture
//   tidemark-bench-opening --live SECONDS   follows an app that makes 5 million events a second
#include <fmt/core.h>
#include <sched.h>

#include <algorithm>
#include <chrono>
#include <thread>

#include "server/query/blocks.hpp"
#include "server/query/curves.hpp"
#include "server/query/overview.hpp"
#include "server/source/session/session.hpp"
#include "support/child_process.hpp"

namespace {

using namespace tidemark;
using namespace tidemark::server;
using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr int kColumns = 1920;
constexpr int kLanes = 40;
constexpr int kLiveMillionsPerSecond = 5;
constexpr int kLiveSeconds = 20;

double millisecondsSince(Clock::time_point start) {
    return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

double mebibytesOf(const std::string& field) {
    const std::string status = testing::readFile("/proc/self/status");
    return std::stod(status.substr(status.find(field) + field.size() + 1)) / 1024;
}

double cpuSeconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

double percentile(std::vector<double> values, std::size_t percent) {
    std::ranges::sort(values);
    return values.at(values.size() * percent / 100);
}

void queryPicture(const Capture& capture, const TimeRange& range) {
    memoryCurve(capture, {}, {range, kColumns});
    findLifetimes(capture, {range, kColumns}, kLanes, {});
}

// The slowest of some instants, with nothing cached.
double aliveHereMs(const Capture& capture) {
    constexpr Time kInstants = 19;
    double slowest = 0;
    for (Time instant = 1; instant < kInstants; ++instant) {
        const Time time = overviewOf(capture).end / kInstants * instant;
        const Clock::time_point start = Clock::now();
        findHolders(capture, {BlockSet::Kind::LiveAtTime, {time, time}}, Grouping::StackAndLabel);
        slowest = std::max(slowest, millisecondsSince(start));
    }
    return slowest;
}

// Zooms from the whole run to a microsecond, and pans at each depth.
double viewQueriesMs(const Capture& capture) {
    std::vector<double> times;
    const Time end = overviewOf(capture).end;
    for (Time length = end; length > 1000; length /= 2) {
        for (Time step = 0; step < 6; ++step) {
            const Time begin = (end - length) / 2 + step * length / 20;
            const Clock::time_point start = Clock::now();
            queryPicture(capture, {begin, begin + length});
            times.push_back(millisecondsSince(start));
        }
    }
    return percentile(times, 99);
}

void measureFile(const std::string& file) {
    const Clock::time_point start = Clock::now();
    const std::unique_ptr<Session> session = Session::open(file, [] {});
    while (!session->capture() && session->status().busy()) std::this_thread::sleep_for(1ms);
    if (!session->capture()) throw std::runtime_error(session->status().message);
    const CapturePtr first = session->capture();
    queryPicture(*first, {0, overviewOf(*first).end});
    findHolders(*first, {}, Grouping::StackAndLabel);
    const double firstMs = millisecondsSince(start);
    session->wait();
    const double wholeMs = millisecondsSince(start);

    const CapturePtr whole = session->capture();
    if (!overviewOf(*whole).complete() || overviewOf(*whole).total != overviewOf(*first).total)
        throw std::runtime_error("the capture is not whole, or its first picture was wrong");
    const double aliveMs = aliveHereMs(*whole);
    const double viewMs = viewQueriesMs(*whole);
    fmt::print("{:>8.1f} M{:>12.0f} ms{:>10.0f} ms{:>8.0f} MiB{:>10.1f} ms{:>12.1f} ms\n",
               static_cast<double>(overviewOf(*whole).events) / 1e6, firstMs, wholeMs,
               mebibytesOf("VmHWM"), aliveMs, viewMs);
}

double behindMs(const Capture& capture) {
    const Overview& overview = overviewOf(capture);
    const auto newest = std::chrono::nanoseconds(overview.process.startUnixNs + overview.end);
    const auto now = std::chrono::system_clock::now().time_since_epoch();
    return std::chrono::duration<double, std::milli>(now - newest).count();
}

void runOn(const cpu_set_t& cpus) { sched_setaffinity(0, sizeof cpus, &cpus); }

// The reader gets one core, and the app the others.
void measureLive(int seconds) {
    cpu_set_t own{};
    cpu_set_t others{};
    CPU_SET(sched_getcpu(), &own);
    sched_getaffinity(0, sizeof others, &others);
    CPU_XOR(&others, &others, &own);
    runOn(others);
    const testing::ScratchFolder folder;
    const testing::ChildProcess app(
        {TIDEMARK_SERVICE, std::to_string(kLiveMillionsPerSecond * (seconds + 1)),
         std::to_string(kLiveMillionsPerSecond * 1e6)},
        {{"TIDEMARK_RUNTIME_DIR", folder / "apps"},
         {"TIDEMARK_LISTEN", "127.0.0.1:0"},
         {"TIDEMARK_TOKEN", "bench"},
         {"TIDEMARK_STACKS", "1"},
         {"TIDEMARK_WAIT", "1"}});
    runOn(own);
    const std::unique_ptr<Session> session =
        Session::connect(protocol::parseEndpoint(testing::awaitAddress(app)).value(), "bench");
    const Clock::time_point start = Clock::now();
    const auto length = std::chrono::milliseconds(std::chrono::seconds(seconds));
    std::vector<double> behind;
    std::string resident;
    for (int quarter = 1; quarter <= 4; ++quarter) {
        while (Clock::now() < start + length * quarter / 4) {
            std::this_thread::sleep_for(10ms);
            if (const CapturePtr capture = session->capture()) behind.push_back(behindMs(*capture));
        }
        resident += fmt::format(" {:.0f}", mebibytesOf("VmRSS"));
    }
    if (!session->capture()) throw std::runtime_error(session->status().message);
    const Overview overview = overviewOf(*session->capture());
    fmt::print(
        "Live for {} s: {:.1f} M events/s on {:.2f} cores, {} gaps, "
        "{:.0f} ms behind (99%: {:.0f} ms)\n"
        "MiB resident after each quarter:{}\n",
        seconds, static_cast<double>(overview.events) / 1e6 / seconds, cpuSeconds() / seconds,
        overview.gaps.size(), percentile(behind, 50), percentile(behind, 99), resident);
}

// Each in a process of its own, for the sake of its resident memory.
void measureAll(const std::string& self) {
    fmt::print("    Events  First picture   All detail    Resident   Alive here   View queries\n");
    for (const char* millions : {"10", "100"}) {
        const testing::ScratchFolder folder;
        testing::run({TIDEMARK_SERVICE, millions},
                     {{"TIDEMARK_LISTEN", "off"}, {"TIDEMARK_OUTPUT", folder / "service.tide"}});
        const testing::Outcome outcome = testing::run({self, folder / "service.tide"});
        if (outcome.status != 0) throw std::runtime_error(outcome.err);
        fmt::print("{}", outcome.out);
        std::fflush(stdout);
    }
    measureLive(kLiveSeconds);
}

}  // namespace

int main(int argc, char** argv) try {
    if (argc == 1)
        measureAll(argv[0]);
    else if (argc == 2)
        measureFile(argv[1]);
    else
        measureLive(std::stoi(argv[2]));
} catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
}

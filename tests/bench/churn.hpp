// The reference workload for recording cost, the same for every profiler measured.
//
// A driver passes two callables that record one allocation and one free. Each thread
// keeps 65,536 blocks of 16 B to 4 KiB alive and replaces a random one per step. The
// addresses come from the real malloc, but ahead of time, so only recording is timed.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <ctime>
#include <random>
#include <thread>
#include <vector>

namespace churn {

struct Event {
    void* address;
    std::uint32_t size;  // 0 marks a free
};

// One lap: fill the live set, churn it, drain it. A lap leaves nothing allocated.
// It runs on a thread's own malloc arena, so laps of different threads share no address.
inline std::vector<Event> planLap(unsigned seed, std::size_t events) {
    constexpr std::size_t kLive = 65536;
    std::mt19937_64 random(seed);
    std::vector<Event> lap;
    lap.reserve(events);
    std::vector<void*> live(kLive);
    const auto allocate = [&](void*& slot) {
        const std::uint32_t base = 16U << (random() % 8);
        const auto size = static_cast<std::uint32_t>(base + random() % 4 * base / 4);
        slot = std::malloc(size);
        lap.push_back({slot, size});
    };
    const auto release = [&](void* slot) {
        lap.push_back({slot, 0});
        std::free(slot);
    };
    for (auto& slot : live) allocate(slot);
    while (lap.size() + kLive < events) {
        auto& slot = live[random() % kLive];
        release(slot);
        allocate(slot);
    }
    for (auto* slot : live) release(slot);
    // Tag the addresses per thread, in case the allocator hands two threads one arena.
    for (auto& event : lap)
        event.address = reinterpret_cast<void*>(reinterpret_cast<std::uintptr_t>(event.address) ^
                                                (std::uintptr_t{seed} << 40));
    return lap;
}

inline double threadCpuNs() {
    timespec now{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return static_cast<double>(now.tv_sec) * 1e9 + static_cast<double>(now.tv_nsec);
}

constexpr std::size_t kLapEvents = 10'000'000;
using Plans = std::vector<std::vector<Event>>;

inline Plans plan(unsigned threads) {
    Plans plans(threads);
    for (unsigned t = 0; t < threads; ++t)
        std::thread([&, t] { plans[t] = planLap(t, kLapEvents); }).join();
    return plans;
}

// Each of these takes one frame.
template <class Body>
[[gnu::noinline]] void callFromDepth(unsigned frames, const Body& body) {
    frames <= 1 ? body() : callFromDepth(frames - 1, body);
    asm volatile("");
}

// Records `laps` laps on each thread, `frames` calls deep, and returns their CPU time per event.
template <class OnAlloc, class OnFree>
double run(const Plans& plans, unsigned laps, unsigned frames, OnAlloc onAlloc, OnFree onFree) {
    std::vector<double> cpuNs(plans.size());
    std::vector<std::thread> workers;
    for (std::size_t t = 0; t < plans.size(); ++t)
        workers.emplace_back([&, t] {
            const double before = threadCpuNs();
            callFromDepth(frames, [&] {
                for (unsigned lap = 0; lap < laps; ++lap)
                    for (const Event& event : plans[t]) {
                        if (event.size != 0)
                            onAlloc(event.address, event.size);
                        else
                            onFree(event.address);
                    }
            });
            cpuNs[t] = threadCpuNs() - before;
        });
    for (auto& worker : workers) worker.join();

    double cpu = 0;
    for (const double ns : cpuNs) cpu += ns;
    return cpu / static_cast<double>(kLapEvents * laps * plans.size());
}

}  // namespace churn

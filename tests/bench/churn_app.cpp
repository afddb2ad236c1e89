// Runs the reference workload bare, with only a clock read, and recorded; and prints each cost.
//   tidemark-bench-churn THREADS LAPS FRAMES plain|second|descending
// The loop runs FRAMES calls deep; with `descending`, it makes those calls anew for each event.
// With `second`, another thread has recorded before, as in most apps.
#include <tidemark/tidemark.h>

#include <cstdio>
#include <string>

#include "churn.hpp"
#include "client/system/clock.hpp"

namespace {

void readOrderedClock() {
    const std::uint64_t ticks =
        tidemark::client::readTicks(tidemark::client::ClockSource::CycleCounter);
    asm volatile("" : : "r"(ticks));
}

template <class OnAlloc, class OnFree>
double run(const churn::Plans& plans, unsigned laps, unsigned frames, bool descends,
           OnAlloc onAlloc, OnFree onFree) {
    if (!descends) return churn::run(plans, laps, frames, onAlloc, onFree);
    return churn::run(
        plans, laps, 0,
        [=](void* address, std::uint32_t size) {
            churn::callFromDepth(frames, [=] { onAlloc(address, size); });
        },
        [=](void* address) { churn::callFromDepth(frames, [=] { onFree(address); }); });
}

}  // namespace

int main(int argc, char** argv) {
    if (argc != 5) return 2;
    const auto number = [&](int index) { return static_cast<unsigned>(std::atoi(argv[index])); };
    // Never freed: that would count as part of closing the file.
    static const churn::Plans& plans = *new churn::Plans(churn::plan(number(1)));
    const unsigned laps = number(2);
    const unsigned frames = number(3);
    const std::string manner = argv[4];
    const bool descends = manner == "descending";
    const auto keep = [](void* address, auto... /*size*/) { asm volatile("" : : "r"(address)); };
    const auto clock = [](auto... /*event*/) { readOrderedClock(); };
    std::printf("events=%zu\n", churn::kLapEvents * laps * plans.size());
    std::printf("loop_ns=%.2f\n", run(plans, 1, frames, descends, keep, keep));
    std::printf("floor_ns=%.2f\n", run(plans, 1, 0, false, clock, clock));
    if (manner == "second") TIDEMARK_MARK("another thread");
    std::printf("first_event_ns=%ld\n", tidemark::client::readClock(CLOCK_MONOTONIC));
    std::printf("recording_ns=%.2f\n",
                run(
                    plans, laps, frames, descends,
                    [](void* address, std::uint32_t size) { TIDEMARK_ALLOC(address, size); },
                    [](void* address) { TIDEMARK_FREE(address); }));
}

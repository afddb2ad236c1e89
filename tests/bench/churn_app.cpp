// Runs the reference workload once, and prints what it cost.
//   tidemark-bench-churn floor|record THREADS LAPS FRAMES
// FRAMES is how many more calls deep each allocation is made.
#include <tidemark/tidemark.h>

#include <atomic>
#include <string>

#include "churn.hpp"
#include "client/system/clock.hpp"

namespace {

std::atomic<std::int64_t> firstEventNs = 0;

void readOrderedClock() {
    const std::uint64_t ticks =
        tidemark::client::readTicks(tidemark::client::ClockSource::CycleCounter);
    asm volatile("" : : "r"(ticks));
}

// Each of these takes one frame. They are the workload's own, so the floor has them too.
template <class Body>
[[gnu::noinline]] void callFromDepth(unsigned frames, const Body& body) {
    frames <= 1 ? body() : callFromDepth(frames - 1, body);
    asm volatile("");
}

template <class OnAlloc, class OnFree>
void run(unsigned threads, unsigned laps, unsigned frames, OnAlloc onAlloc, OnFree onFree) {
    const auto allocate = [=](void* address, std::uint32_t size) {
        if (firstEventNs.load(std::memory_order_relaxed) == 0) firstEventNs = TIDEMARK_NOW();
        onAlloc(address, size);
    };
    if (frames == 0) return churn::run(threads, laps, allocate, onFree);
    churn::run(
        threads, laps,
        [=](void* address, std::uint32_t size) {
            callFromDepth(frames, [=] { allocate(address, size); });
        },
        [=](void* address) { callFromDepth(frames, [=] { onFree(address); }); });
}

}  // namespace

int main(int argc, char** argv) {
    if (argc != 5) return 2;
    const auto number = [&](int index) { return static_cast<unsigned>(std::atoi(argv[index])); };
    if (std::string(argv[1]) == "floor")
        run(
            number(2), number(3), number(4), [](void*, std::uint32_t) { readOrderedClock(); },
            [](void*) { readOrderedClock(); });
    else
        run(
            number(2), number(3), number(4),
            [](void* address, std::uint32_t size) { TIDEMARK_ALLOC(address, size); },
            [](void* address) { TIDEMARK_FREE(address); });
    std::printf("first_event_ns=%ld\n", firstEventNs.load());
}

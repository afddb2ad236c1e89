// The clock that stamps events. Other processors than x86-64 use CLOCK_MONOTONIC.
#pragma once

#include <cstdint>
#include <ctime>

#include "client/system/permits.hpp"

namespace tidemark::client {

enum class ClockSource : std::uint8_t { Monotonic, CycleCounter };

// The cycle counter where the kernel trusts it to agree between cores.
ClockSource bestClockSource();

// Stands in for a clock that seccomp has forbidden. It goes on from the last real reading, so
// events stay in order, and they get the time at which the collector reads them.
inline constinit std::atomic<std::uint64_t> countedTicks = 0;

inline std::int64_t readClock(clockid_t clock) {
    if (!isAllowed(need::kClock)) [[unlikely]]
        return static_cast<std::int64_t>(countedTicks.fetch_add(1) + 1);
    timespec now{};
    clock_gettime(clock, &now);
    return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

// Keeps later instructions from starting before earlier ones are done.
inline void orderInstructions() {
#ifdef __x86_64__
    __builtin_ia32_lfence();
#else
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
#endif
}

// Never earlier than the loads before it. If it were, a thread could stamp an allocation before
// the free that made the address available. A thread that is `alone` is spared that wait.
inline std::uint64_t readTicks([[maybe_unused]] ClockSource source,
                               [[maybe_unused]] bool alone = false) {
#ifdef __x86_64__
    if (source == ClockSource::CycleCounter) [[likely]] {
        if (!alone) orderInstructions();
        return __builtin_ia32_rdtsc();
    }
#endif
    return static_cast<std::uint64_t>(readClock(CLOCK_MONOTONIC));
}

// One instant, in ticks and in nanoseconds of CLOCK_MONOTONIC.
struct ClockReading {
    std::uint64_t ticks = 0;
    std::int64_t ns = 0;
};

ClockReading readBothClocks(ClockSource source);

}  // namespace tidemark::client

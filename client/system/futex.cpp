#include "client/system/futex.hpp"

#include <linux/futex.h>
#include <cerrno>
#include <climits>
#include <ctime>

#include "client/system/permits.hpp"
#include "client/system/raw_call.hpp"

namespace tidemark::client {

bool futexWait(const std::atomic<std::uint32_t>& word, std::uint32_t expected,
               std::chrono::nanoseconds limit) {
    const timespec time{limit.count() / 1'000'000'000, limit.count() % 1'000'000'000};
    if (const Permit permit{need::kWait | need::kRestart})
        return rawCall(SYS_futex, &word, FUTEX_WAIT, expected, &time) != -ETIMEDOUT;
    // The clock may be forbidden too.
    constexpr std::chrono::nanoseconds kUsualPause{25};
    for (auto spins = limit / kUsualPause; spins > 0 && word.load() == expected; --spins)
        __builtin_ia32_pause();
    return word.load() != expected;
}

void futexWakeAll(const std::atomic<std::uint32_t>& word) {
    if (const Permit permit{need::kWake}) rawCall(SYS_futex, &word, FUTEX_WAKE, INT_MAX);
}

}  // namespace tidemark::client

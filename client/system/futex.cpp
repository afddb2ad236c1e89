#include "client/system/futex.hpp"

#include <linux/futex.h>
#include <cerrno>
#include <climits>
#include <ctime>

#include "client/system/permits.hpp"
#include "client/system/raw_call.hpp"

namespace tidemark::client {
namespace {

[[gnu::tls_model("initial-exec")]] constinit thread_local bool isBorrowed = false;

bool pollForChange(const std::atomic<std::uint32_t>& word, std::uint32_t expected,
                   std::chrono::nanoseconds limit) {
    constexpr std::chrono::nanoseconds kNap{100'000};
    for (auto naps = limit / kNap; naps > 0 && word.load() == expected; --naps) {
        timespec nap{0, kNap.count()};
        rawCall(SYS_ppoll, 0, 0, &nap);
    }
    return word.load() != expected;
}

}  // namespace

BorrowedThread::BorrowedThread() { isBorrowed = true; }
BorrowedThread::~BorrowedThread() { isBorrowed = false; }

bool futexWait(const std::atomic<std::uint32_t>& word, std::uint32_t expected,
               std::chrono::nanoseconds limit) {
    if (isBorrowed) return pollForChange(word, expected, limit);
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

#include "client/system/futex.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <cerrno>
#include <climits>
#include <ctime>

namespace tidemark::client {

bool futexWait(const std::atomic<std::uint32_t>& word, std::uint32_t expected,
               std::chrono::nanoseconds limit) {
    const timespec time{limit.count() / 1'000'000'000, limit.count() % 1'000'000'000};
    return syscall(SYS_futex, &word, FUTEX_WAIT, expected, &time) == 0 || errno != ETIMEDOUT;
}

void futexWakeAll(const std::atomic<std::uint32_t>& word) {
    syscall(SYS_futex, &word, FUTEX_WAKE, INT_MAX);
}

}  // namespace tidemark::client

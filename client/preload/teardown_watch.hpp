// Notices a program that tears down before it exits, as when main's local variables are destroyed.
// Its holders can be named only by a scan at that time. The sign is many frees in a row, in a
// process with one thread that has more blocks than at the last such scan.
#pragma once

#include <cstdint>

namespace tidemark::client {

struct FreeStreak {
    static constexpr std::int64_t kShortest = 8;

    std::int64_t blocks;  // that this thread has allocated, less those that it has freed
    std::int64_t frees;   // since its last allocation
};
[[gnu::tls_model("initial-exec")]] extern constinit thread_local FreeStreak freeStreak;

void considerTeardownScan();

inline void countAllocationForTeardown() { freeStreak = {freeStreak.blocks + 1, 0}; }

// Before the free is recorded.
inline void countFreeForTeardown() {
    const std::int64_t frees = ++freeStreak.frees;
    --freeStreak.blocks;
    if (frees >= FreeStreak::kShortest && (frees & (frees - 1)) == 0) [[unlikely]]
        considerTeardownScan();
}

}  // namespace tidemark::client

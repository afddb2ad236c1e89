// Sleeping on a word. Unlike std::atomic::wait it has a time limit, and works between processes.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>

namespace tidemark::client {

// Returns at once unless `word` holds `expected`. Returns false if the time ran out. Where
// seccomp forbids sleeping, it spins; and where it forbids waking, nobody is woken.
bool futexWait(const std::atomic<std::uint32_t>& word, std::uint32_t expected,
               std::chrono::nanoseconds limit);
void futexWakeAll(const std::atomic<std::uint32_t>& word);

// Lives while `tidemark attach` has taken the thread out of the program's code, perhaps out of a
// timed wait. The kernel keeps what is left of that wait in a single place for the thread, and
// would overwrite it if a timed futex wait were interrupted. So futexWait polls meanwhile.
class BorrowedThread {
public:
    BorrowedThread();
    BorrowedThread(const BorrowedThread&) = delete;
    ~BorrowedThread();
};

}  // namespace tidemark::client

// Which fiber each thread is running. The collector gives each fiber its own zones and owners.
#pragma once

#include <atomic>
#include <cstdint>
#include <string_view>

namespace tidemark::client {

class ThreadRecorder;

// A key never looks like the pointer that it was made from, so it hides no leak from the scan.
inline std::uint64_t fiberKeyOf(std::uint64_t id) {
    return (id ^ 0xd6e8'feb8'6659'fd93) * 0x9e37'79b9'7f4a'7c15;
}

inline std::uint64_t ownFiberKey() {
    return fiberKeyOf(~reinterpret_cast<std::uintptr_t>(__builtin_thread_pointer()));
}

// The two are kept apart, so that a program may call the macro before or after its swapcontext.
struct RunningFiber {
    std::uint64_t declared;    // by TIDEMARK_FIBER_ENTER, or 0
    std::uint64_t switchedTo;  // as the hooks of `tidemark run` saw, or 0

    // 0 for the thread's own.
    std::uint64_t key() const { return declared != 0 ? declared : switchedTo; }
};
[[gnu::tls_model("initial-exec")]] extern constinit thread_local RunningFiber runningFiber;

// Until a zone or an owner has begun, the hooks need not record any switch.
extern constinit std::atomic<bool> hasBegunScope;

// Where the hooks make a fiber's function return to, or 0. That frame is left out of stacks.
extern constinit std::atomic<std::uintptr_t> fiberReturnAddress;

// Tells the collector which fiber this thread is running.
void writeRunningFiber(ThreadRecorder& thread, std::string_view name = {});
void recordFiberEnd(std::uint64_t key);

}  // namespace tidemark::client

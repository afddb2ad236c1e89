// What the hooks of the preloaded library share. The library needs libc alone: a C++ runtime that
// is loaded ahead of the program's own can break it.
#pragma once

#include <utility>

#include "client/preload/next.hpp"
#include "client/recorder/current_thread.hpp"
#include "client/system/errno_guard.hpp"

#define TIDEMARK_HOOK [[gnu::visibility("default")]]

// NOLINTNEXTLINE(bugprone-reserved-identifier): every sanitizer with a heap of its own has this
extern "C" [[gnu::weak, gnu::visibility("default")]] std::size_t __sanitizer_get_heap_size();

namespace tidemark::client {

// A sanitizer calls the hooks before it can bear any call back, so such a program is not recorded.
inline bool isSanitized() { return __sanitizer_get_heap_size != nullptr; }

// An allocator may be built on its own malloc, or on mmap. Only the outer call is a block.
struct AllocatorCall {
    // A signal handler is not inside the call that it has interrupted.
    operator bool() {
        if (hook == 0) [[likely]]
            return false;
        const CallFate fate = fateOf(hook);
        if (fate != CallFate::Calling && fate != CallFate::Interrupted) hook = 0;
        return fate == CallFate::Calling;
    }
    // A quick test for a hook that returns straight to another, as free() does when jemalloc's
    // operator delete ends in a jump to it.
    [[gnu::always_inline]] bool hasJumpedHere() const {
        return hook != 0 &&
               isOwnCode(reinterpret_cast<std::uintptr_t>(__builtin_return_address(0)));
    }

    std::uintptr_t hook = 0;  // the thisCall() that has called the allocator, or 0
};
[[gnu::tls_model("initial-exec")]] extern constinit thread_local AllocatorCall insideAllocatorNow;
// The last block that this thread's hooks have seen.
[[gnu::tls_model("initial-exec")]] extern constinit thread_local const void* lastBlock;

template <class Call>
[[gnu::always_inline]] inline auto insideAllocator(Call call) {
    struct Inside {
        std::uintptr_t outer;
        ~Inside() { insideAllocatorNow.hook = outer; }
    } const inside{std::exchange(insideAllocatorNow.hook, thisCall())};
    return call();
}

// These do nothing inside the allocator. A null block is an allocation that failed.
void recordMalloc(const void* block, std::size_t size, const CallSite& from);
// With no stack: the allocator itself stops at a bad free, and stacks are most of the cost.
void recordFree(const void* block);

// Lets the hooks leave most frees out before they even look for the thread's recorder.
void beginSampling();

// Called once in each process, before any of its threads records.
void onRegionOpened(Region& region);

// Safe to call more than once.
void findNewAndDelete();

}  // namespace tidemark::client

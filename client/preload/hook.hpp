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

inline bool hasShadowStack() {
    std::uint64_t pointer = 0;
    asm volatile("rdsspq %0" : "+r"(pointer));  // does nothing where there is none
    return pointer != 0;
}

// The code of the allocator that the preloaded malloc calls, if it is a known one and not glibc's.
extern constinit AddressRange mallocCode;

// The call that a thread has made to an allocator. An allocator may be built on its own functions,
// or on mmap, and only the outer call is a block. A signal handler is not inside the call that it
// has interrupted.
class AllocatorCall {
public:
    // Whether a call to `callee`, whose code is `code`, is a part of this one. What one allocator
    // takes from another, such as its thread-local variables, is a block like any other. This must
    // be inlined into the hook.
    [[gnu::always_inline]] bool encloses(AllocatorNumber callee, const AddressRange& code) {
        if (word_ == 0) [[likely]]
            return false;
        const auto caller = reinterpret_cast<std::uintptr_t>(__builtin_return_address(0));
        return code.contains(caller) || isOwnCode(caller) || isInside(callee);
    }
    // The same for the allocator behind malloc, without the quick tests.
    operator bool() { return word_ != 0 && isInside(kBehindMalloc); }
    // A quick test for a hook that returns straight to another, as free() does when jemalloc's
    // operator delete ends in a jump to it.
    [[gnu::always_inline]] bool hasJumpedHere() const {
        return word_ != 0 &&
               isOwnCode(reinterpret_cast<std::uintptr_t>(__builtin_return_address(0)));
    }

    // Nothing if the thread is in no allocator.
    std::optional<AllocatorNumber> allocator() {
        if (word_ == 0) return std::nullopt;
        const CallFate fate = fateOf(word_ & kHookMask);
        if (fate != CallFate::Calling && fate != CallFate::Interrupted) word_ = 0;
        if (fate != CallFate::Calling) return std::nullopt;
        return static_cast<AllocatorNumber>(word_ >> kNumberShift);
    }

private:
    friend class InsideAllocator;

    static constexpr int kNumberShift = 56;
    static constexpr std::uintptr_t kMayCallProgram = 1;
    static constexpr std::uintptr_t kHookMask = (std::uintptr_t{1} << kNumberShift) - 8;

    bool isInside(AllocatorNumber callee) {
        const std::optional<AllocatorNumber> caller = allocator();
        return (caller == callee || caller == kBehindMalloc) && (word_ & kMayCallProgram) == 0;
    }

    // The thisCall() of the hook that has called the allocator, with the bits above; or 0.
    std::uintptr_t word_ = 0;
};
[[gnu::tls_model("initial-exec")]] extern constinit thread_local AllocatorCall insideAllocatorNow;
// The last block that this thread's hooks have seen.
[[gnu::tls_model("initial-exec")]] extern constinit thread_local const void* lastBlock;

// Lives while the hook whose thisCall() is `hook` calls an allocator.
class InsideAllocator {
public:
    [[gnu::always_inline]] explicit InsideAllocator(std::uintptr_t hook,
                                                    AllocatorNumber allocator = kBehindMalloc,
                                                    bool mayCallProgram = false)
        : outer_(std::exchange(insideAllocatorNow.word_,
                               hook | std::uintptr_t{allocator} << AllocatorCall::kNumberShift |
                                   (mayCallProgram ? AllocatorCall::kMayCallProgram : 0))) {}
    InsideAllocator(const InsideAllocator&) = delete;
    [[gnu::always_inline]] ~InsideAllocator() { insideAllocatorNow.word_ = outer_; }

private:
    std::uintptr_t outer_;
};

template <class Call>
[[gnu::always_inline]] inline auto insideAllocator(Call call) {
    const InsideAllocator inside(thisCall());
    return call();
}

// These do nothing inside the allocator. A null block is an allocation that failed.
void recordMalloc(const void* block, std::size_t size, const CallSite& from);
// With no stack: the allocator itself stops at a bad free, and stacks are most of the cost.
void recordFree(const void* block);

// Lets the hooks leave most frees out before they even look for the thread's recorder.
void beginSampling();
// No thread may be recording.
void endSampling();

// Called once in each process, before any of its threads records.
void onRegionOpened(Region& region);

// Safe to call more than once.
void findNewAndDelete();

}  // namespace tidemark::client

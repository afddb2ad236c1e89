// Captures the calling thread's stack, with or without frame pointers.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "client/stacks/binary_stamps.hpp"
#include "client/stacks/rule.hpp"
#include "client/stacks/stack_memo.hpp"
#include "client/stacks/stack_memory.hpp"

namespace tidemark::client {

// Must be inlined into the function that the app called.
[[gnu::always_inline]] inline CallSite callSite() {
    const auto* frame = static_cast<const std::uintptr_t*>(__builtin_frame_address(0));
    // In a function that realigns its stack, the caller's stack pointer is not next to these two.
    return {frame[1], reinterpret_cast<std::uintptr_t>(__builtin_dwarf_cfa()), frame[0]};
}

struct CapturedStack {
    // Innermost first; each is an address inside a call (or interrupted) instruction. Valid until
    // the next capture.
    std::span<const std::uintptr_t> frames;
    // Never 0. Equal for equal frames in the same binaries.
    std::uint64_t fingerprint = 0;
};

// One for each thread: it learns where that thread's stack lies, so another thread must construct
// it anew. It takes no lock, never calls malloc, and leaves errno alone.
class Unwinder {
public:
    static constexpr std::size_t kMaxFrames = 256;

    Unwinder();

    // Spares a thread that ends within so many captures the memory of the memo.
    void postponeMemo(std::size_t captures) { memo_.rest(captures); }

    // `from` must be a call that the calling thread has not yet returned from.
    [[gnu::always_inline]] CapturedStack capture(const CallSite& from, std::size_t maxFrames) {
        const std::size_t limit = std::min(maxFrames, kMaxFrames);
        const std::uint64_t loaded = binariesLoaded.load(std::memory_order_acquire);
        recalled_ = memo_.find(from, limit, loaded);
        if (recalled_ == nullptr) [[unlikely]]
            return captureAnew(from, limit, loaded);
        return {memo_.framesOf(*recalled_), recalled_->fingerprint};
    }

    // The memory of a frame of the latest stack, other than its last.
    AddressRange extentOf(std::size_t depth) const {
        if (recalled_ != nullptr)
            return {memo_.stackPointerOf(*recalled_, depth),
                    memo_.stackPointerOf(*recalled_, depth + 1)};
        return {frames_[begin_ + depth].stackPointer, frames_[begin_ + depth + 1].stackPointer};
    }
    // As much of the thread's own stack as captures have met, and what they used themselves.
    AddressRange ownStack() const { return {memory_.ownBegin() - kPageSize, memory_.ownEnd()}; }

private:
    static constexpr std::size_t kCapacity = kMaxFrames + 32;

    struct Frame {
        std::uintptr_t stackPointer;
        std::uintptr_t framePointer;  // only where the rule uses it
        Rule rule;
        std::uint64_t stamp;
        std::uint64_t hash;  // of this frame and those outside it
    };

    CapturedStack captureAnew(const CallSite& from, std::size_t limit, std::uint64_t loaded);
    CapturedStack walk(const CallSite& from, std::size_t limit);
    void memorise(const CallSite& from, const CapturedStack& stack, std::size_t limit,
                  std::uint64_t loaded);
    std::size_t retrace(std::size_t index, std::size_t last, Cursor& cursor);
    std::size_t retraceRun(std::size_t first, std::size_t last, Cursor& cursor);
    bool isSameCode(std::size_t index);
    bool leave(Rule rule, Frame& frame, Cursor& cursor);
    void moveFrame(std::size_t from, std::size_t to);
    CapturedStack join(std::size_t fresh, std::size_t kept, std::size_t cut);

    StackMemory memory_;
    BinaryStamps stamps_;
    const StackMemo::Stack* recalled_ = nullptr;  // the latest stack, unless it was walked
    // The stack of the previous walk is [begin_, cut_), and [cut_, end_) is what once lay beyond
    // its frame limit. New frames gather from index 0, then move up to meet the part that is kept.
    std::size_t begin_ = kCapacity;
    std::size_t cut_ = kCapacity;
    std::size_t end_ = kCapacity;
    std::array<std::uintptr_t, kCapacity> addresses_;
    std::array<Frame, kCapacity> frames_;
    StackMemo memo_;
};

}  // namespace tidemark::client

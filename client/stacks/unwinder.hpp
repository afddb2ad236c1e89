// Captures the calling thread's stack, with or without frame pointers.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "client/stacks/binary_stamps.hpp"
#include "client/stacks/full_unwind.hpp"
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
    // The last frame has a caller, or may have one, and the unwinder could not find it.
    bool isUnfinished = false;
};

// One for each thread: it learns where that thread's stack lies, so another thread must construct
// it anew. It takes no lock, never calls malloc, and leaves errno alone.
class Unwinder {
public:
    // It has room of its own for the stacks that most threads have, and can be given more.
    static constexpr std::size_t kShallowFrames = 256;
    static constexpr std::size_t kMaxFrames = UINT16_MAX;

    Unwinder();
    Unwinder(const Unwinder&) = delete;
    Unwinder& operator=(const Unwinder&) = delete;

    // The most frames that a capture can give.
    std::size_t capacity() const { return capacity_; }
    // Makes that `frames`, at most kMaxFrames, in the first bytesFor(frames) of `room`. Returns the
    // rest of `room`.
    std::byte* moveTo(std::byte* room, std::size_t frames);
    static constexpr std::size_t bytesFor(std::size_t frames) {
        return (frames + kSpareFrames) * kBytesPerFrame;
    }

    // Spares a thread that ends within so many captures the memory of the memo.
    void postponeMemo(std::size_t captures) { memo_.rest(captures); }

    // `from` must be a call that the calling thread has not yet returned from.
    [[gnu::always_inline]] CapturedStack capture(const CallSite& from, std::size_t maxFrames) {
        const std::size_t limit = std::min(maxFrames, capacity_);
        const std::uint64_t loaded = binariesLoaded.load(std::memory_order_acquire);
        recalled_ = memo_.find(from, limit, loaded);
        if (recalled_ == nullptr) [[unlikely]]
            return captureAnew(from, limit, loaded);
        return {memo_.framesOf(*recalled_), recalled_->fingerprint};
    }

    // For a frame of the latest stack. Equal only for the same address in the same binary.
    [[gnu::always_inline]] std::uint64_t keyOf(std::size_t depth) {
        if (recalled_ != nullptr) return keyOfRecalled(depth);
        return addresses_[begin_ + depth] + frames_[begin_ + depth].stamp;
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
    static constexpr std::size_t kSpareFrames = 32;

    struct Frame {
        std::uintptr_t stackPointer;
        std::uintptr_t framePointer;  // only where the rule uses it
        Rule rule;
        std::uint64_t stamp;
        std::uint64_t hash;  // of this frame and those outside it
    };
    static constexpr std::size_t kBytesPerFrame = sizeof(std::uintptr_t) + sizeof(Frame);

    CapturedStack captureAnew(const CallSite& from, std::size_t limit, std::uint64_t loaded);
    std::uint64_t keyOfRecalled(std::size_t depth);
    CapturedStack walk(const CallSite& from, std::size_t limit);
    void memorise(const CallSite& from, const CapturedStack& stack, std::size_t limit,
                  std::uint64_t loaded);
    std::size_t retrace(std::size_t index, std::size_t last, Cursor& cursor);
    std::size_t retraceRun(std::size_t first, std::size_t last, Cursor& cursor);
    bool isSameCode(std::size_t index);
    bool leave(Rule rule, Frame& frame, Cursor& cursor);
    bool isOutermost(std::size_t index, const Cursor& caller) const;
    void moveFrame(std::size_t from, std::size_t to);
    CapturedStack join(std::size_t fresh, std::size_t kept, std::size_t cut);

    StackMemory memory_;
    BinaryStamps stamps_;
    const StackMemo::Stack* recalled_ = nullptr;  // the latest stack, unless it was walked
    // The stack of the previous walk is [begin_, cut_), and [cut_, end_) is what once lay beyond
    // its frame limit. New frames gather from index 0, then move up to meet the part that is kept.
    std::size_t begin_;
    std::size_t cut_;
    std::size_t end_;
    std::size_t capacity_;
    std::uintptr_t* addresses_;
    Frame* frames_;
    FullUnwind fullUnwind_;
    alignas(
        Frame) std::array<std::byte, (kShallowFrames + kSpareFrames) * kBytesPerFrame> shallowRoom_;
    StackMemo memo_;
};

}  // namespace tidemark::client

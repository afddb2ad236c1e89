#include "client/stacks/unwinder.hpp"

#include <algorithm>
#include <type_traits>

#include "client/stacks/rule_cache.hpp"

namespace tidemark::client {
namespace {

using Kind = Rule::Kind;

static_assert(std::is_trivially_destructible_v<Unwinder> && sizeof(Unwinder) <= 72 << 10);

}  // namespace

constinit RuleCache ruleCache;

// It does not zero, and so touch, the arrays of frames.
Unwinder::Unwinder() { moveTo(shallowRoom_.data(), kShallowFrames); }

std::byte* Unwinder::moveTo(std::byte* room, std::size_t frames) {
    capacity_ = frames;
    begin_ = cut_ = end_ = frames + kSpareFrames;
    addresses_ = reinterpret_cast<std::uintptr_t*>(room);
    frames_ = reinterpret_cast<Frame*>(addresses_ + end_);
    return room + bytesFor(frames);
}

CapturedStack Unwinder::captureAnew(const CallSite& from, std::size_t limit, std::uint64_t loaded) {
    if (limit == 0) return {{}, 1};
    const CapturedStack stack = walk(from, limit);
    // A few deep stacks would fill the memo.
    if (stack.frames.size() <= kShallowFrames && memo_.begin(from, 2 * stack.frames.size()))
        memorise(from, stack, limit, loaded);
    return stack;
}

// The memo keeps no stamps.
std::uint64_t Unwinder::keyOfRecalled(std::size_t depth) {
    const std::uintptr_t address = memo_.framesOf(*recalled_)[depth];
    if (recalled_->binariesLoaded == 0) return address;
    stamps_.beginCapture();
    return address + stamps_.at(address);
}

// Gives up on a stack that depends on more than its slots and the frame pointer.
[[gnu::noinline]] void Unwinder::memorise(const CallSite& from, const CapturedStack& stack,
                                          std::size_t limit, std::uint64_t loaded) {
    const std::span<const Frame> frames(&frames_[begin_], stack.frames.size());
    const AddressRange own{memory_.ownBegin(), memory_.ownEnd()};
    const auto check = [&](std::uintptr_t slot, std::uintptr_t word) {
        return own.contains(slot) && memo_.check(slot, word);
    };
    const bool unloadable = std::ranges::any_of(frames, &Frame::stamp);
    if ((frames.size() < limit && frames.back().rule.kind != Kind::Outermost) ||
        (unloadable && loaded == 0) || !own.contains(from.stackPointer))
        return;
    for (std::size_t depth = 1; depth < frames.size(); ++depth)
        if (!check(frames[depth].stackPointer - kWordSize, stack.frames[depth])) return;

    StackMemo::Stack entry{.stackPointer = from.stackPointer,
                           .fingerprint = stack.fingerprint,
                           .binariesLoaded = unloadable ? loaded : 0,
                           .frames = static_cast<std::uint16_t>(frames.size()),
                           .limit = static_cast<std::uint16_t>(limit)};
    std::uintptr_t slot = 0;
    for (std::size_t depth = 0; depth + 1 < frames.size(); ++depth) {
        const Frame& frame = frames[depth];
        if (frame.rule.kind != Kind::FromStackPointer) {
            if (frame.rule.kind != Kind::FromFramePointer || frame.framePointer == 0) return;
            if (slot == 0)
                entry.framePointer = frame.framePointer;
            else if (!check(slot, frame.framePointer - 1))
                return;
        }
        if (frame.rule.savedFramePointer != 0)
            slot = frames[depth + 1].stackPointer + frame.rule.savedFramePointer;
    }
    memo_.end(entry);
}

[[gnu::noinline]] CapturedStack Unwinder::walk(const CallSite& from, std::size_t limit) {
    memory_.begin(from.stackPointer);
    stamps_.beginCapture();
    Cursor cursor{from.returnAddress - 1, from.stackPointer, from.framePointer};
    fullUnwind_.begin();
    bool isUnfinished = false;
    std::size_t fresh = 0;
    std::size_t old = begin_;
    for (;;) {
        while (old < end_ && frames_[old].stackPointer < cursor.stackPointer) ++old;
        if (old < end_ && frames_[old].stackPointer == cursor.stackPointer &&
            addresses_[old] == cursor.address) {
            const std::size_t lastWanted = old + (limit - fresh) - 1;
            const std::size_t reached = retrace(old, std::min(lastWanted, end_ - 1), cursor);
            if ((reached == lastWanted || frames_[reached].rule.kind == Kind::Outermost) &&
                isSameCode(reached))
                return join(fresh, old, reached + 1);
            while (old < reached) moveFrame(old++, fresh++);
        }
        const auto [rule, stamp] = ruleCache.find(cursor.address, stamps_);
        addresses_[fresh] = cursor.address;
        Frame& frame = frames_[fresh++];
        frame.stackPointer = cursor.stackPointer;
        frame.rule = rule;
        frame.stamp = stamp;
        if (fresh == limit) break;
        if (!leave(rule, frame, cursor)) {
            isUnfinished = !isOutermost(fresh - 1, cursor);
            break;
        }
        old = std::max(old, fresh);
    }
    end_ = capacity_ + kSpareFrames;
    const CapturedStack stack = join(fresh, end_, end_);
    if (!isUnfinished) return stack;
    return {stack.frames, scramble(stack.fingerprint) | 1, true};
}

// For a new frame that could not be left: whether a thread or a fiber began there. `caller` is as
// far as the attempt came.
[[gnu::always_inline]] inline bool Unwinder::isOutermost(std::size_t index,
                                                         const Cursor& caller) const {
    const Frame& frame = frames_[index];
    if (frame.rule.kind == Kind::Outermost) return true;
    // Some fiber libraries end a stack with a null return address.
    if (frame.rule.kind != Kind::Guessed) return caller.address + 1 == 0;

    // The rest is for code with no unwind tables. The loader's entry, which runs the constructors
    // of libraries, is such code. No frame fits between it and the top of the stack.
    constexpr std::uintptr_t kEntryBytes = 32;
    if (topOfOwnStack() - frame.stackPointer <= kEntryBytes) return true;
    // The ABI marks the outermost frame with a null frame pointer. On a thread's own stack that is
    // only what the register has held since the thread began, in code that does not use it.
    const AddressRange own{memory_.ownBegin(), memory_.ownEnd()};
    if (frame.framePointer == 0 && !own.contains(frame.stackPointer)) return true;
    // A return address that follows no call was planted by whatever made the fiber.
    const std::uintptr_t returnAddress = addresses_[index] + 1;
    return index > 0 && frames_[index - 1].rule.kind != Kind::Signal &&
           ElfImage::at(returnAddress) && isReadable(returnAddress - kWordSize) &&
           !followsCall(returnAddress);
}

// Follows the previous stack from the cursor's frame, `index`, for as long as it still holds, and
// returns the frame reached. It reads the slots that a walk would read, but knows their addresses
// beforehand, so no load waits for another.
[[gnu::always_inline]] inline std::size_t Unwinder::retrace(std::size_t index, std::size_t last,
                                                            Cursor& cursor) {
    while (index < last && isSameCode(index)) {
        const std::size_t reached = retraceRun(index, last, cursor);
        if (reached == index) break;
        index = reached;
    }
    return index;
}

// The same within one binary and one window of readable memory, which lets the loop make no call.
[[gnu::always_inline]] inline std::size_t Unwinder::retraceRun(std::size_t first, std::size_t last,
                                                               Cursor& cursor) {
    const StackWindow window = memory_.window();
    const std::uint64_t stamp = frames_[first].stamp;
    std::uintptr_t slot = cursor.framePointerSlot;
    std::size_t index = first;
    for (; index < last && frames_[index].stamp == stamp; ++index) {
        const Frame& frame = frames_[index];
        if (frame.rule.kind != Kind::FromStackPointer) [[unlikely]] {
            if (frame.rule.kind != Kind::FromFramePointer && frame.rule.kind != Kind::Guessed)
                break;
            if (slot == 0 ? cursor.framePointer != frame.framePointer
                          : !window.holds(slot, frame.framePointer))
                break;
        }
        const std::uintptr_t cfa = frames_[index + 1].stackPointer;
        if (!window.holds(cfa - kWordSize, addresses_[index + 1] + 1)) [[unlikely]]
            break;
        slot = frame.rule.savedFramePointer != 0 ? cfa + frame.rule.savedFramePointer : slot;
    }
    cursor = {addresses_[index], frames_[index].stackPointer, cursor.framePointer, slot};
    return index;
}

[[gnu::always_inline]] inline bool Unwinder::isSameCode(std::size_t index) {
    const std::uint64_t stamp = frames_[index].stamp;
    if (stamp == 0) [[likely]]
        return true;
    return stamp == stamps_.at(addresses_[index]);
}

[[gnu::always_inline]] inline bool Unwinder::leave(Rule rule, Frame& frame, Cursor& cursor) {
    if (rule.kind == Kind::FromStackPointer) [[likely]]
        return cursor.returnThrough(cursor.stackPointer + rule.cfaOffset, rule, memory_);
    // A copy, so that the cursor itself can stay in registers.
    Cursor caller = cursor;
    const bool left = rule.kind == Kind::General ? fullUnwind_.leave(caller, memory_)
                                                 : applyRule(rule, caller, memory_);
    frame.framePointer = caller.framePointer;
    cursor = caller;
    return left;
}

// Word by word: a wider load would have to wait until the recent stores have reached the cache.
[[gnu::always_inline]] inline void Unwinder::moveFrame(std::size_t from, std::size_t to) {
    addresses_[to] = addresses_[from];
    frames_[to].stackPointer = frames_[from].stackPointer;
    frames_[to].framePointer = frames_[from].framePointer;
    frames_[to].rule = frames_[from].rule;
    frames_[to].stamp = frames_[from].stamp;
}

// Makes one stack of the `fresh` new frames and the old ones in [kept, cut). Positions count from
// the outer end, so the old frames' hashes stand unless that end has moved.
[[gnu::always_inline]] inline CapturedStack Unwinder::join(std::size_t fresh, std::size_t kept,
                                                           std::size_t cut) {
    std::size_t index = cut == cut_ ? kept : cut;
    std::uint64_t hash = index == cut ? 0 : frames_[index].hash;
    const auto addToHash = [&] {
        hash += hashTerm(addresses_[index] + frames_[index].stamp, cut - index);
        frames_[index].hash = hash;
    };
    while (index > kept) {
        --index;
        addToHash();
    }
    while (fresh > 0) {
        moveFrame(--fresh, --index);
        addToHash();
    }
    begin_ = index;
    cut_ = cut;
    return {{&addresses_[index], cut - index}, std::max<std::uint64_t>(hash, 1)};
}

}  // namespace tidemark::client

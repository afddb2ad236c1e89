#include "client/stacks/unwinder.hpp"

#include <algorithm>
#include <type_traits>

#include "client/stacks/full_unwind.hpp"
#include "client/stacks/rule_cache.hpp"

namespace tidemark::client {
namespace {

using Kind = Rule::Kind;

constinit RuleCache ruleCache;

static_assert(std::is_trivially_destructible_v<Unwinder> && sizeof(Unwinder) <= 16 << 10);

}  // namespace

// Defined here so that `Unwinder()` does not zero, and so touch, the frame arrays.
Unwinder::Unwinder() = default;

CapturedStack Unwinder::capture(const CallSite& from, std::size_t maxFrames) {
    const std::size_t limit = std::min(maxFrames, kMaxFrames);
    if (limit == 0) return {{}, 1};
    memory_.begin(from.stackPointer);
    stamps_.beginCapture();
    Cursor cursor{from.returnAddress - 1, from.stackPointer, from.framePointer};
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
            for (; old < reached; ++old, ++fresh) {
                addresses_[fresh] = addresses_[old];
                frames_[fresh] = frames_[old];
            }
        }
        const auto [rule, stamp] = ruleCache.find(cursor.address, stamps_);
        addresses_[fresh] = cursor.address;
        Frame& frame = frames_[fresh++];
        frame.stackPointer = cursor.stackPointer;
        frame.rule = rule;
        frame.stamp = stamp;
        if (fresh == limit || !leave(frame, cursor)) break;
        old = std::max(old, fresh);
    }
    end_ = kCapacity;
    return join(fresh, kCapacity, kCapacity);
}

// Follows the previous stack from the cursor's frame, `first`, for as long as it still holds, and
// returns the frame reached. It reads the slots that a walk would read, but knows their addresses
// beforehand, so no load waits for another.
[[gnu::always_inline]] inline std::size_t Unwinder::retrace(std::size_t first, std::size_t last,
                                                            Cursor& cursor) {
    std::size_t index = first;
    for (; index < last; ++index) {
        const Frame& frame = frames_[index];
        if (frame.rule.kind != Kind::FromStackPointer) [[unlikely]] {
            if (frame.rule.kind != Kind::FromFramePointer && frame.rule.kind != Kind::Guessed)
                break;
            if (!cursor.loadFramePointer(memory_) || cursor.framePointer != frame.framePointer)
                break;
        }
        const std::uintptr_t cfa = frames_[index + 1].stackPointer;
        std::uintptr_t returnAddress = 0;
        if (!isSameCode(index) || !memory_.read(cfa - kWordSize, returnAddress) ||
            returnAddress - 1 != addresses_[index + 1]) [[unlikely]]
            break;
        cursor.moveTo(returnAddress - 1, cfa, frame.rule);
    }
    return index;
}

[[gnu::always_inline]] inline bool Unwinder::isSameCode(std::size_t index) {
    const std::uint64_t stamp = frames_[index].stamp;
    if (stamp == 0) [[likely]]
        return true;
    return stamp == stamps_.at(addresses_[index]);
}

[[gnu::always_inline]] inline bool Unwinder::leave(Frame& frame, Cursor& cursor) {
    const Rule rule = frame.rule;
    if (rule.kind == Kind::FromStackPointer) [[likely]]
        return cursor.returnThrough(cursor.stackPointer + rule.cfaOffset, rule, memory_);
    // A copy, so that the cursor itself can stay in registers.
    Cursor caller = cursor;
    const bool left = rule.kind == Kind::General ? leaveWithAllRegisters(caller, memory_)
                                                 : applyRule(rule, caller, memory_);
    frame.framePointer = caller.framePointer;
    cursor = caller;
    return left;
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
        addresses_[--index] = addresses_[--fresh];
        frames_[index] = frames_[fresh];
        addToHash();
    }
    begin_ = index;
    cut_ = cut;
    return {{&addresses_[index], cut - index}, std::max<std::uint64_t>(hash, 1)};
}

}  // namespace tidemark::client

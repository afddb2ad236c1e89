#include "client/stacks/earlier_call.hpp"

#include "client/stacks/full_unwind.hpp"
#include "client/stacks/rule_cache.hpp"
#include "client/stacks/unwinder.hpp"

// NOLINTBEGIN(bugprone-reserved-identifier): the linker puts these around the library's parts
extern "C" [[gnu::visibility("hidden")]] const char __ehdr_start[];
extern "C" [[gnu::visibility("hidden")]] const char _etext[];
extern "C" [[gnu::visibility("hidden")]] const char _end[];
// NOLINTEND(bugprone-reserved-identifier)

namespace tidemark::client {
namespace {

// Only a broken stack, on which a walk goes in circles, has more.
constexpr std::size_t kMostFramesSearched = std::size_t{1} << 20;
// A coroutine's stack is larger, so a call that lay no further below was on the same one.
constexpr std::uintptr_t kSameStackBytes = 8 << 10;

// Other code is called through pointers. It leaves no frame if it ends in a jump to a hook.
bool isCallWithinOwnCode(std::uintptr_t lastByte) {
    constexpr std::uint8_t kCallByOffset = 0xe8;
    return isOwnCode(lastByte) && peek<std::uint8_t>(lastByte - 4) == kCallByOffset &&
           isOwnCode(lastByte + 1 + peek<std::int32_t>(lastByte - 3));
}

Rule ruleAt(std::uintptr_t address) {
    const std::optional<Rule> known = ruleCache.findLasting(address);
    if (known) return *known;
    BinaryStamps stamps;
    return ruleCache.find(address, stamps).rule;
}

// For a call that lay in none of the frames, the last of which is at `outermost`.
CallFate fateOutsideFrames(std::uintptr_t call, std::uintptr_t innermost,
                           std::uintptr_t outermost) {
    if (innermost - call < kSameStackBytes || (canProbeMemory() && !isReadable(call - kWordSize)))
        return CallFate::Abandoned;
    if (call > outermost) return CallFate::Unknown;
    StackMemory memory;
    memory.begin(call);
    const AddressRange ownStack{memory.ownBegin(), memory.ownEnd()};
    return ownStack.contains(call) && ownStack.contains(outermost) ? CallFate::Abandoned
                                                                   : CallFate::Unknown;
}

}  // namespace

bool isOwnCode(std::uintptr_t address) {
    return address >= reinterpret_cast<std::uintptr_t>(__ehdr_start) &&
           address < reinterpret_cast<std::uintptr_t>(_etext);
}

AddressRange ownLibrary() {
    return {reinterpret_cast<std::uintptr_t>(__ehdr_start), reinterpret_cast<std::uintptr_t>(_end)};
}

// Neither depth nor a mark on the stack can tell: after a jump, the app may call from deeper down,
// through frames that leave the old words as they were.
[[gnu::noinline]] CallFate fateOf(std::uintptr_t call) {
    const CallSite from = callSite();
    Cursor cursor{from.returnAddress - 1, from.stackPointer, from.framePointer};
    StackMemory memory;
    memory.beginAt(from.stackPointer, call);
    FullUnwind fullUnwind;
    // What the call is if it is found. The first frames are those of the latest entry.
    CallFate fate = CallFate::Abandoned;
    for (std::size_t frames = 0; frames < kMostFramesSearched; ++frames) {
        const Cursor frame = cursor;
        const Rule rule = ruleAt(frame.address);
        if (rule.kind == Rule::Kind::General ? !fullUnwind.leave(cursor, memory)
                                             : !applyRule(rule, cursor, memory))
            return fateOutsideFrames(call, from.stackPointer, frame.stackPointer);
        if (rule.kind == Rule::Kind::Signal)
            fate = CallFate::Interrupted;
        else if (frame.stackPointer < call && call <= cursor.stackPointer)
            return call == cursor.stackPointer && isOwnCode(frame.address) ? fate
                                                                           : CallFate::Abandoned;
        else if (fate == CallFate::Abandoned && !isCallWithinOwnCode(cursor.address))
            fate = CallFate::Calling;
    }
    return CallFate::Unknown;
}

}  // namespace tidemark::client

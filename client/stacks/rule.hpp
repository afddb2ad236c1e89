// How to get from a frame to its caller's on x86-64, in one word.
#pragma once

#include <cstdint>

#include "client/stacks/stack_memory.hpp"

namespace tidemark::client {

// The CFA is the caller's stack pointer; the return address lies just below it.
struct Rule {
    enum class Kind : std::uint8_t {
        Outermost,
        FromStackPointer,  // the CFA is the stack pointer plus `cfaOffset`
        FromFramePointer,  // the CFA is the frame pointer plus `cfaOffset`
        Guessed,           // no unwind info: as FromFramePointer, if the result is plausible
        Realigned,         // the CFA is stored at the frame pointer plus `cfaOffset`
        Signal,            // the kernel saved the registers
        Unreadable,        // the unwind info is damaged, or of a form that is not known
        General,           // depends on registers that only a full unwind knows
    };

    std::int32_t cfaOffset;
    // Where the caller's frame pointer is saved, from the CFA; 0 if the register still holds it.
    std::int16_t savedFramePointer;
    Kind kind;
    bool unloadable;  // other code can come to lie at this address
};

// Runs the unwind info for the instruction at `address`.
Rule deriveRule(std::uintptr_t address);

// A frame on the way out. Most code uses the frame pointer as a plain register, so its saved
// value is loaded only when a rule asks for it.
struct Cursor {
    std::uintptr_t address = 0;
    std::uintptr_t stackPointer = 0;
    std::uintptr_t framePointer = 0;
    std::uintptr_t framePointerSlot = 0;  // unless 0, this holds the true `framePointer`

    bool loadFramePointer(StackMemory& memory) {
        return framePointerSlot == 0 || memory.read(framePointerSlot, framePointer);
    }

    void moveTo(std::uintptr_t caller, std::uintptr_t cfa, Rule rule) {
        address = caller;
        stackPointer = cfa;
        framePointerSlot =
            rule.savedFramePointer != 0 ? cfa + rule.savedFramePointer : framePointerSlot;
    }

    bool returnThrough(std::uintptr_t cfa, Rule rule, StackMemory& memory) {
        std::uintptr_t returnAddress = 0;
        if (cfa == stackPointer || !memory.read(cfa - kWordSize, returnAddress)) return false;
        moveTo(returnAddress - 1, cfa, rule);
        return returnAddress >= kPageSize;
    }
};

// Moves to the caller. Returns false at the end of the stack, and for a General rule.
bool applyRule(Rule rule, Cursor& cursor, StackMemory& memory);

}  // namespace tidemark::client

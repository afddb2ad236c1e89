// Reads stack slots, but only where memory is known to be mapped.
#pragma once

#include <cstdint>

#include "client/stacks/machine.hpp"
#include "client/stacks/peek.hpp"

namespace tidemark::client {

// The thread's own stack lasts as long as the thread, so each of its pages is probed once. Any
// other (a coroutine's, or one for signals) can vanish, so its pages are probed in every capture.
class StackMemory {
public:
    // Starts a capture on the stack that the thread is running on.
    void begin(std::uintptr_t stackPointer) {
        if (stackPointer - ownBegin_ < ownEnd_ - ownBegin_ || growOwnStack(stackPointer))
            setWindow(ownBegin_, ownEnd_);
        else
            setWindow(pageOf(stackPointer - 1), pageOf(stackPointer - 1) + kPageSize);
    }

    bool read(std::uintptr_t address, std::uintptr_t& word) {
        if (address - windowBegin_ >= windowSlots_ && !moveWindow(address)) [[unlikely]]
            return false;
        word = peek<std::uintptr_t>(address);
        return true;
    }

private:
    void setWindow(std::uintptr_t begin, std::uintptr_t end) {
        windowBegin_ = begin;
        windowSlots_ = end - begin - (kWordSize - 1);
    }
    bool growOwnStack(std::uintptr_t address);
    bool moveWindow(std::uintptr_t address);

    // Readable during this capture: a word can start at `windowSlots_` addresses from here on.
    std::uintptr_t windowBegin_ = 0;
    std::uintptr_t windowSlots_ = 0;
    // The part of the thread's own stack that has been probed, and a limit to the rest.
    std::uintptr_t ownBegin_ = 0;
    std::uintptr_t ownEnd_ = 0;
    std::uintptr_t ownFloor_ = 0;
};

}  // namespace tidemark::client

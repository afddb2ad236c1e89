// Reads stack slots, but only where memory is known to be mapped.
#pragma once

#include <cstdint>

#include "client/stacks/machine.hpp"
#include "client/stacks/peek.hpp"

namespace tidemark::client {

// Memory that is readable during the current capture.
class StackWindow {
public:
    StackWindow() = default;
    StackWindow(std::uintptr_t begin, std::uintptr_t end)
        : begin_(begin), starts_(end - begin - (kWordSize - 1)) {}

    std::uintptr_t begin() const { return begin_; }
    std::uintptr_t end() const { return begin_ + starts_ + (kWordSize - 1); }
    bool covers(std::uintptr_t slot) const { return slot - begin_ < starts_; }
    bool holds(std::uintptr_t slot, std::uintptr_t word) const {
        return covers(slot) && peek<std::uintptr_t>(slot) == word;
    }

private:
    std::uintptr_t begin_ = 0;
    std::uintptr_t starts_ = 0;  // how many addresses a whole word can start at
};

// The thread's own stack lasts as long as the thread, so each of its pages is probed once. Any
// other (a coroutine's, or one for signals) can vanish, so its pages are probed in every capture.
class StackMemory {
public:
    // Starts a capture on the stack that the thread is running on.
    void begin(std::uintptr_t stackPointer) {
        if (stackPointer - ownBegin_ < ownEnd_ - ownBegin_ || growOwnStack(stackPointer))
            window_ = {ownBegin_, ownEnd_};
        else
            window_ = {pageOf(stackPointer - 1), pageOf(stackPointer - 1) + kPageSize};
    }

    // The same for a short walk up to `end`. It mostly spares the probing.
    void beginAt(std::uintptr_t stackPointer, std::uintptr_t end) {
        const bool isNear = end - stackPointer < kPageSize;
        window_ = {pageOf(stackPointer), pageOf(isNear ? end - 1 : stackPointer) + kPageSize};
    }

    StackWindow window() const { return window_; }
    std::uintptr_t ownBegin() const { return ownBegin_; }
    std::uintptr_t ownEnd() const { return ownEnd_; }

    bool read(std::uintptr_t address, std::uintptr_t& word) {
        if (!window_.covers(address) && !moveWindow(address)) [[unlikely]]
            return false;
        word = peek<std::uintptr_t>(address);
        return true;
    }

private:
    bool growOwnStack(std::uintptr_t address);
    bool moveWindow(std::uintptr_t address);

    StackWindow window_;
    // The part of the thread's own stack that has been probed, and a limit to the rest.
    std::uintptr_t ownBegin_ = 0;
    std::uintptr_t ownEnd_ = 0;
    std::uintptr_t ownFloor_ = 0;
};

}  // namespace tidemark::client

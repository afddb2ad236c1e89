// The slow way out of a frame, for the rare rule that needs more than a Cursor's registers:
// the loader's lazy binding, hand-written assembly, and some prologues when a signal hits them.
#pragma once

#include "client/stacks/rule.hpp"
#include "client/stacks/stack_memory.hpp"

namespace tidemark::client {

// Recovers all registers of a frame by unwinding from the call to leave(), with no cache, so the
// frame must be on the calling thread's stack.
class FullUnwind {
public:
    // Starts a walk. Within one, each frame that is left must lie outside the one before.
    void begin() { address_ = 0; }
    // Moves the cursor to its caller.
    bool leave(Cursor& cursor, StackMemory& memory);

private:
    // The frame reached so far, so that a walk stays linear however many frames need this.
    std::uintptr_t address_ = 0;
    Registers registers_;
};

}  // namespace tidemark::client

// The slow way out of a frame, for the rare rule that needs more than a Cursor's registers:
// the loader's lazy binding, hand-written assembly, and some prologues when a signal hits them.
#pragma once

#include "client/stacks/rule.hpp"
#include "client/stacks/stack_memory.hpp"

namespace tidemark::client {

// Moves the cursor to its caller. Its registers are recovered by unwinding from this very call,
// with no cache, so the frame must be on the calling thread's stack.
bool leaveWithAllRegisters(Cursor& cursor, StackMemory& memory);

}  // namespace tidemark::client

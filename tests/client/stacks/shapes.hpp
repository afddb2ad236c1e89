// Optimised functions with no frame pointers, one for each kind of stack frame.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>

namespace tidemark::client::test {

enum class Shape : std::uint8_t {
    Small,
    SmallTwin,  // the same frame in another function
    Large,
    ClobbersFramePointer,
    Alloca,
    OverAligned,
    Realigned,  // over-aligned, with alloca and arguments on the stack
    Qsort,
    FrameInRbx,
    FrameBehindExpression,
    // From here on, each call goes through the C++ runtime or the kernel.
    Catch,
    Unwinding,
    Signal,
    SignalOnAlternateStack,
};

inline constexpr unsigned kPlainShapes = static_cast<unsigned>(Shape::Catch);

struct Call {
    Shape shape = Shape::Small;
    std::uint8_t allocaSize = 0;
};

using Leaf = std::function<void()>;

// Calls `leaf` from within these nested calls, of which the first is the outermost.
void descend(std::span<const Call> path, const Leaf& leaf);

// Calls `function(argument)` with a SIGTRAP after each instruction.
extern "C" void singleStep(void (*function)(void (*)()), void (*argument)());

// Calls `leaf` with this frame pointer, from code that has no unwind info, or from code whose
// unwind info trusts it.
extern "C" void callWithoutUnwindInfo(void (*leaf)(), std::uintptr_t framePointer);
extern "C" void callWithFalseUnwindInfo(void (*leaf)(), std::uintptr_t framePointer);

}  // namespace tidemark::client::test

// Unwinds the copy of a thread's stack, and tells which call a word on it or a register belongs to.
//
// libdwfl's unwinder gives the values of a caller's registers, but not where a callee saved them,
// and that is where an optimised function's pointers are found.
#pragma once

#include <cstdlib>
#include <functional>

#include "server/host/variables/locations.hpp"

namespace tidemark::server {

struct CallFrame {
    std::uint64_t instruction = 0;  // in the process; for a caller, inside its call instruction
    FrameState state;
    // Where each of its registers is while the thread stands: in a register, or on the stack.
    std::array<Location, kRegisterCount> homes;

    // The place that the frame knows as `location`.
    Location homeOf(const Location& location) const;
};

using UnwindRules = std::unique_ptr<Dwarf_Frame, decltype(&std::free)>;

class CallStack {
public:
    // `rulesAt` gives the call frame information for an address in the process, or null.
    CallStack(const StoppedThread& thread,
              const std::function<UnwindRules(std::uint64_t)>& rulesAt);

    // The frames whose variables may be at `place`. The one that it belongs to comes first. There
    // are none if unwinding did not get that far.
    std::vector<const CallFrame*> framesAt(const Location& place) const;

    // Each frame's instruction, the innermost first, with that at which unwinding failed.
    const std::vector<std::uint64_t>& instructions() const { return instructions_; }
    // Whether unwinding has reached the thread's first function.
    bool isWhole() const { return isWhole_; }
    bool isInSignalHandler() const { return isInSignalHandler_; }
    // Whether the innermost function has put nothing on the stack.
    bool endsInFramelessCall() const;

private:
    std::vector<std::uint64_t> instructions_;
    bool isWhole_ = false;
    bool isInSignalHandler_ = false;
    std::vector<CallFrame> frames_;  // the innermost first; each has a frame address
};

}  // namespace tidemark::server

// The CPython that the process has loaded, if any.
#pragma once

#include <atomic>
#include <string_view>

#include "client/python/layout.hpp"
#include "client/stacks/elf_image.hpp"
#include "client/stacks/peek.hpp"

namespace tidemark::client::python {

struct Interpreter {
    Layout layout;
    std::uintptr_t (*threadState)();
    int (*isFinalizing)();
    // _PyEval_EvalFrameDefault, and the rarely run part that the compiler split off it.
    AddressRange evalLoop;
    AddressRange coldEvalLoop;
    AddressRange ownBinary;  // empty if it is linked into a program that does other things too
    // How far below the top of an eval loop's native frame it keeps its link in the chain of
    // frames. The first such frame tells.
    std::atomic<std::uintptr_t> anchorDepth;
    // How many code objects have been freed: in all, and by a hash of their address.
    std::atomic<std::uint64_t> allFreedCode;
    std::array<std::atomic<std::uint32_t>, 4096> freedCode;

    bool isEvalLoop(std::uintptr_t address) const {
        return evalLoop.contains(address) || coldEvalLoop.contains(address);
    }
    std::atomic<std::uint32_t>& freedAt(std::uintptr_t code) {
        return freedCode[code * kGoldenRatio >> 52];
    }
    // Differs from that of any code object that lay at this address before.
    std::uint64_t identityOf(std::uintptr_t code) {
        return code + freedAt(code).load(std::memory_order_relaxed) * kGoldenRatio;
    }
};

// Null unless findInterpreter() has found one that can be read.
extern constinit std::atomic<Interpreter*> interpreter;

// The interpreter need not have started yet.
void findInterpreter();

// Why the interpreter that was found cannot be read; empty otherwise.
std::string_view whyUnreadable();

}  // namespace tidemark::client::python

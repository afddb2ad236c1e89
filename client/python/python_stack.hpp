// The calling thread's Python frames. Only that thread changes them, so reading needs no GIL.
#pragma once

#include "client/python/interpreter.hpp"
#include "client/stacks/source_payload.hpp"
#include "client/stacks/unwinder.hpp"

namespace tidemark::client::python {

// One for each thread; it starts as all zeros. It takes no lock, and never calls malloc.
class PythonStack {
public:
    struct Frame {
        std::uintptr_t code;
        std::int32_t instruction;
        std::uint16_t evalLoop;  // which one on the native stack runs it, from the innermost
        bool isGenerator;
        // Its share of the stack's hash, which stands until any code object is freed.
        std::uint64_t hashTerm;
        std::uint64_t freedCodeThen;
    };

    // One frame of the merged stack.
    struct Merged {
        std::uintptr_t address;  // if `python` is null
        const Frame* python;
    };

    // Reads the frames that run in `native`, the unwinder's latest stack. Returns their hash, which
    // is 0 if there are none. What follows is valid until the thread returns to Python.
    std::uint64_t capture(Interpreter& python, const Unwinder& unwinder,
                          const CapturedStack& native, std::size_t maxFrames);

    // Puts them in place of the eval loops, and leaves out the interpreter's other frames, which
    // would split one line's blocks among many stacks.
    std::span<const Merged> merge(std::span<const std::uintptr_t> native, std::size_t maxFrames);

    // Equal only for the same instruction of the same code.
    std::uint64_t keyOf(const Frame& frame) const {
        return hashTerm(scramble(python_->identityOf(frame.code)), frame.instruction);
    }
    // The payload of its DefineSource. Valid until the next call.
    std::span<const std::byte> describe(const Frame& frame);

private:
    struct KnownStack {
        std::uint64_t fingerprint;
        std::size_t evalDepth;
    };

    std::size_t depthOfEvalLoop(const CapturedStack& native);
    std::uint64_t setFrame(std::size_t index, Frame frame);
    template <int Minor>
    std::uint64_t walk(AddressRange evalFrame, AddressRange ownStack, std::size_t maxFrames);
    bool isAnchor(std::uintptr_t address, AddressRange evalFrame) const;
    bool hasStarted(const Frame& frame) const;
    bool isImportMachinery(const Frame& frame) const;

    Interpreter* python_;
    std::size_t count_;
    std::array<KnownStack, 64> knownStacks_;
    std::array<Frame, Unwinder::kMaxFrames> frames_;
    std::array<Merged, Unwinder::kMaxFrames> merged_;
    SourcePayload source_;
};

}  // namespace tidemark::client::python

// The calling thread's Python frames. Only that thread changes them, so reading needs no GIL.
#pragma once

#include "client/python/interpreter.hpp"
#include "client/stacks/source_payload.hpp"
#include "client/stacks/unwinder.hpp"

namespace tidemark::client::python {

// One for each thread; it starts as all zeros. It takes no lock, and never calls malloc.
class PythonStack {
public:
    enum class Role : std::uint8_t { Unknown, NotStarted, ImportMachinery, Ordinary };

    struct Frame {
        std::uintptr_t code;
        std::uint64_t place;  // the three below, in one word so that one comparison does
        // Its share of the stack's hash, which stands until any code object is freed.
        std::uint64_t hashTerm;
        std::uint64_t freedCodeThen;
        // These two are worked out by the first merge() that meets the frame.
        std::uint64_t key = 0;  // equal only for the same instruction of the same code
        Role role = Role::Unknown;

        static std::uint64_t placeOf(std::int32_t instruction, std::uint16_t evalLoop,
                                     bool isGenerator) {
            return static_cast<std::uint64_t>(instruction) << 32 | std::uint64_t{evalLoop} << 1 |
                   (isGenerator ? 1U : 0U);
        }
        std::int32_t instruction() const { return static_cast<std::int32_t>(place >> 32); }
        // Which one on the native stack runs it, from the innermost.
        std::uint16_t evalLoop() const { return static_cast<std::uint16_t>(place >> 1); }
        bool isGenerator() const { return (place & 1) != 0; }
    };

    // One frame of the merged stack.
    struct Merged {
        std::uint32_t depth : 31;  // among the Python frames, or among the native ones
        std::uint32_t isPython : 1;
    };

    // As those of the Unwinder, whose capacity it must share.
    std::byte* moveTo(std::byte* room, std::size_t frames) {
        frames_ = reinterpret_cast<Frame*>(room);
        merged_ = reinterpret_cast<Merged*>(frames_ + frames);
        return room + bytesFor(frames);
    }
    static constexpr std::size_t bytesFor(std::size_t frames) { return frames * kBytesPerFrame; }

    // Reads the frames that run in `native`, the unwinder's latest stack. Returns their hash, which
    // is 0 if there are none. What follows is valid until the thread returns to Python.
    std::uint64_t capture(Interpreter& python, const Unwinder& unwinder,
                          const CapturedStack& native, std::size_t maxFrames);

    std::size_t size() const { return count_; }
    const Frame& operator[](std::size_t depth) const { return frames_[depth]; }

    // Puts them in place of the eval loops, and leaves out the interpreter's other frames, which
    // would split one line's blocks among many stacks.
    std::span<const Merged> merge(std::span<const std::uintptr_t> native);

    // The payload of its DefineSource. Valid until the next call.
    std::span<const std::byte> describe(const Frame& frame);

private:
    // The merged stack may have all of the native frames too.
    static constexpr std::size_t kBytesPerFrame = sizeof(Frame) + 2 * sizeof(Merged);

    struct KnownStack {
        std::uint64_t fingerprint;
        std::size_t evalDepth;
    };

    std::size_t depthOfEvalLoop(const CapturedStack& native);
    std::uint64_t setFrame(std::size_t index, std::uintptr_t code, std::uint64_t place,
                           std::uint64_t freedCode);
    template <int Minor>
    std::uint64_t walk(AddressRange evalFrame, AddressRange ownStack, std::size_t maxFrames);
    bool isAnchor(std::uintptr_t address, AddressRange evalFrame) const;
    void examine(Frame& frame) const;

    Interpreter* python_;
    std::size_t count_;
    Frame* frames_;
    Merged* merged_;
    std::array<KnownStack, 64> knownStacks_;
    alignas(Frame) std::array<std::byte, Unwinder::kShallowFrames * kBytesPerFrame> shallowRoom_;
    SourcePayload source_;
};

}  // namespace tidemark::client::python

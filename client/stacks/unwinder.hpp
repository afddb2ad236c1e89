// Captures the calling thread's stack, with or without frame pointers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace tidemark::client {

// Where a stack begins: the state of the app's function at its call into the client.
struct CallSite {
    std::uintptr_t returnAddress = 0;
    std::uintptr_t stackPointer = 0;
    std::uintptr_t framePointer = 0;
};

// Must be inlined into the function that the app called.
[[gnu::always_inline]] inline CallSite callSite() {
    const auto* frame = static_cast<const std::uintptr_t*>(__builtin_frame_address(0));
    return {frame[1], reinterpret_cast<std::uintptr_t>(frame + 2), frame[0]};
}

struct CapturedStack {
    // Innermost first; each is an address inside a call (or interrupted) instruction. Valid until
    // the next capture.
    std::span<const std::uintptr_t> frames;
    // Never 0. Equal for equal frames in the same binaries.
    std::uint64_t fingerprint = 0;
};

// One for each thread. It takes no lock, and never calls malloc.
class Unwinder {
public:
    static constexpr std::size_t kMaxFrames = 256;

    CapturedStack capture(const CallSite& from, std::size_t maxFrames);
};

}  // namespace tidemark::client

#include "witness.hpp"

#define UNW_LOCAL_ONLY
#include <libunwind.h>

#include <cstring>

// The tests' signals arrive at chosen points, never inside malloc, so their handlers can allocate.
extern "C" [[gnu::visibility("default"), gnu::no_sanitize_thread]] const char*
__tsan_default_options() {  // NOLINT(bugprone-reserved-identifier)
    return "report_signal_unsafe=0";
}

namespace tidemark::client::test {
namespace {

// libunwind sets itself up on first use, in a way that ThreadSanitizer cannot follow.
[[gnu::constructor]] void setUpLibunwind() {
    void* frame = nullptr;
    unw_backtrace(&frame, 1);
}

bool isSignalTrampoline(std::uintptr_t address) {
    constexpr char kSigreturn[] = "\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05";
    return std::memcmp(reinterpret_cast<void*>(address), kSigreturn, sizeof kSigreturn - 1) == 0;
}

Frames askLibunwind(const CallSite& from, std::size_t maxFrames) {
    unw_context_t context;
    unw_cursor_t cursor;
    unw_getcontext(&context);
    unw_init_local(&cursor, &context);
    Frames frames;
    bool interrupted = false;
    while (frames.size() < maxFrames && unw_step(&cursor) > 0) {
        unw_word_t address = 0;
        unw_get_reg(&cursor, UNW_REG_IP, &address);
        if (frames.empty() && address != from.returnAddress) continue;
        if (address == 0) break;
        frames.push_back(interrupted ? address : address - 1);
        interrupted = isSignalTrampoline(address);
    }
    return frames;
}

Sighting sightingOf(const CapturedStack& stack) {
    return {.frames = {stack.frames.begin(), stack.frames.end()},
            .fingerprint = stack.fingerprint,
            .isUnfinished = stack.isUnfinished};
}

}  // namespace

Sighting witness(Unwinder& unwinder, std::size_t maxFrames) {
    const CallSite from = callSite();
    Sighting sighting = sightingOf(unwinder.capture(from, maxFrames));
    sighting.expected = askLibunwind(from, maxFrames);
    return sighting;
}

Sighting captureAlone(Unwinder& unwinder) {
    return sightingOf(unwinder.capture(callSite(), Unwinder::kShallowFrames));
}

void forgetUnloadedLibraries() { unw_flush_cache(unw_local_addr_space, 0, 0); }

}  // namespace tidemark::client::test

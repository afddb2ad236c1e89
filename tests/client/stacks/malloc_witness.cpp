// Preloaded into a real program, it compares the stack of each malloc with libunwind's.
#define UNW_LOCAL_ONLY
#include <libunwind.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "client/stacks/unwinder.hpp"

// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" void* __libc_malloc(std::size_t size);

namespace {

using tidemark::client::CallSite;
using tidemark::client::Unwinder;

constexpr std::size_t kComparedFrames = 128;

// The programs that it is used on have one thread.
struct Comparison {
    Unwinder unwinder;
    bool busy = false;
    std::size_t stacks = 0;
    std::size_t differing = 0;

    ~Comparison() { dprintf(output, "stacks=%zu differing=%zu\n", stacks, differing); }
    int output = dup(STDERR_FILENO);
    bool started = true;
} comparison;

void compareWithLibunwind(const CallSite& from) {
    const auto ours = comparison.unwinder.capture(from, kComparedFrames).frames;
    std::array<void*, kComparedFrames + 8> all{};
    std::span<void*> theirs(all.data(), unw_backtrace(all.data(), all.size()));
    theirs = {std::ranges::find(theirs, reinterpret_cast<void*>(from.returnAddress)), theirs.end()};
    theirs = theirs.first(std::min(theirs.size(), kComparedFrames));
    ++comparison.stacks;
    comparison.differing += !std::ranges::equal(ours, theirs, [](std::uintptr_t our, void* their) {
        return our + 1 == reinterpret_cast<std::uintptr_t>(their);
    });
}

}  // namespace

extern "C" [[gnu::visibility("default")]] void* malloc(std::size_t size) noexcept {
    if (comparison.started && !comparison.busy) {
        comparison.busy = true;
        compareWithLibunwind(tidemark::client::callSite());
        comparison.busy = false;
    }
    return __libc_malloc(size);
}

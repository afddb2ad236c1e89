// Captures one stack twice: with the unwinder under test, and with libunwind.
#pragma once

#include <cstdint>
#include <vector>

#include "client/stacks/unwinder.hpp"

namespace tidemark::client::test {

using Frames = std::vector<std::uintptr_t>;

struct Sighting {
    Frames frames;
    Frames expected;
    std::uint64_t fingerprint = 0;
    bool isUnfinished = false;
};

// Both stacks begin in the caller. `expected` is libunwind's.
Sighting witness(Unwinder& unwinder, std::size_t maxFrames = Unwinder::kShallowFrames);

// For stacks that libunwind cannot be trusted with.
Sighting captureAlone(Unwinder& unwinder);

void forgetUnloadedLibraries();

}  // namespace tidemark::client::test

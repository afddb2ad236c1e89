// What `tidemark attach` and the library that it loads into a running process tell each other. The
// command makes one of the process's threads call the library's functions, and reads and writes the
// library's variable from outside. See docs/internals/attach.md.
#pragma once

#include <array>
#include <cstdint>

#include "client/system/permits.hpp"

namespace tidemark::client {

// The jumps that have been written into the process. Each is entered before it is written, and
// the list stays in the process. So anybody can take the hooks out, whatever becomes of the command
// that has put them in.
struct PatchJournal {
    struct Patch {
        std::uint64_t address;
        std::array<std::uint8_t, 5> original;
        std::array<std::uint8_t, 5> jump;
    };

    std::uint64_t count;
    std::array<Patch, 2048> patches;
};

// The library's variable tidemark_attachment.
struct Attachment {
    // The address of the pointer to the region, and that of a counter that rises whenever the
    // loader opens a binary. They are 0 unless `tidemark attach` has loaded the library.
    std::uint64_t regionSlot;
    std::uint64_t loadCounter;
    std::int64_t threadHomeOffset;  // as in ScanFacts
    std::array<char, 512> failure;  // why tidemark_attach has returned false
    PatchJournal journal;
};

// An address in each of the binaries that hold an allocator or PyTorch's hooks. Unused entries are
// 0. This is the argument of tidemark_hook_binaries.
using BinariesToHook = std::array<std::uint64_t, 64>;

// The argument of tidemark_attach.
struct AttachRequest {
    // The way to the collector: the name of its socket, or else a pair of connected sockets in the
    // process. The collector has a copy of the second.
    std::array<char, 108> socketName{};
    std::array<int, 2> socketPair{-1, -1};

    Needs forbidden = 0;  // by the process's seccomp filters
    bool mayNestStacks = false;
    bool hasUnknownMalloc = false;
    BinariesToHook binaries{};
};

}  // namespace tidemark::client

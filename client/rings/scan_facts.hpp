// What a pointer scan needs to know about a process and cannot see from outside. The preloaded
// library keeps this in its own data, so that a forked child inherits it, and the scanner reads it
// from there while the process stands still.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

namespace tidemark::client {

enum class AllocatorFamily : std::uint8_t { Glibc, Jemalloc, Tcmalloc, Mimalloc, Other };

struct ScanFacts {
    struct Range {
        std::uint64_t begin;
        std::uint64_t end;  // 0 if this entry is unused
        AllocatorFamily family;
    };
    // One copy of an allocator, other than glibc's.
    struct Allocator {
        // Its code, or all of its binary. `end` is 0 if this entry is unused.
        std::uint64_t begin;
        std::uint64_t end;
        AllocatorFamily family;
        // Its blocks are recorded. If not, what it maps is recorded as the program's mappings.
        bool isHooked;
        bool isWholeBinary;  // so none of the binary's variables are the program's
        // Otherwise, a variable of its own that points to free blocks, if it has one.
        std::uint64_t freeListsBegin;
        std::uint64_t freeListsEnd;
    };
    struct TlsBlock {
        std::uint64_t binary;  // an address in it
        std::uint64_t offset;  // below the thread pointer
        std::uint64_t bytes;
    };
    // A way into the allocator that leads past the hooks, unless `hasHookedMalloc`.
    struct UnhookedFunction {
        std::uint64_t address;
        std::array<char, 23> name;
        bool frees;
    };

    std::uint64_t mallocAddress;  // of the allocator's own
    std::uint64_t libcAddress;    // any in the C library
    std::uint64_t regionAddress;
    std::uint64_t mainFrameTop;  // 0 until main is called

    // These are offsets from a thread pointer.
    std::int64_t threadHomeOffset;    // of the address of the thread's recorder
    std::int64_t resizedBlockOffset;  // of the block that the thread is giving to realloc, or null
    std::uint64_t threadIdOffset;     // in glibc's thread descriptor; 0 if it is not known
    std::uint64_t threadHomeBytes;

    bool usesSlack;      // the program has asked how large a block really is
    bool hasMovedBreak;  // so the segment [heap] is not the allocator's alone
    bool nestsStacks;    // a coroutine's or a handler's stack lies inside a thread's

    AllocatorFamily mallocFamily;  // of the allocator at `mallocAddress`
    bool hasHookedMalloc;          // so no call to that allocator gets past the hooks
    bool hasHookedGlibc;
    bool hasUnknownMalloc;   // in the executable, where it comes before the preloaded one
    bool hasLateHooks;       // so an allocator may have blocks from before its hooks
    bool hasUnseenFrees;     // a notice has said why
    bool hasUnhookedArenas;  // some of the program's mappings are those of an allocator

    std::array<TlsBlock, 256> tlsBlocks;
    std::array<UnhookedFunction, 32> unhookedFunctions;
    std::array<Allocator, 32> allocators;
    std::array<Range, 33> hookPages;  // the code of their hooks, and of glibc's
    // What the hooked allocators have mapped. What does not fit is scanned like the program's own
    // memory.
    std::atomic<bool> hasLostAllocatorRanges;
    std::uint32_t allocatorRangesUsed;
    std::array<Range, 8192> allocatorRanges;
};

}  // namespace tidemark::client

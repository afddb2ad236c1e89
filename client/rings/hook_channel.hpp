// How a preloaded process has `tidemark run` hook the allocators in one of its binaries. The
// process asks what the binary holds, maps pages near it, and asks for each allocator to be hooked.
// `tidemark run` reads the symbols and writes the code. See docs/internals/hooks.md.
#pragma once

#include "client/rings/scan_facts.hpp"
#include "client/torch/c10.hpp"

namespace tidemark::client {

// What a function of an allocator does.
enum class CallKind : std::uint8_t {
    Allocate,
    AllocateZeroed,
    AllocateInto,  // stores the block through its first argument, and returns an error number
    New,           // may call the program's new_handler, and may throw
    CopyText,      // returns a new string
    Free,
    Resize,
    ResizeOrFree,  // frees the block if it fails
    ResizeInto,    // is given the address of a pointer to the block, and returns an error number
    Expand,        // in place; returns the block, or null
    ExpandUpTo,    // in place, by the size and up to `count` more bytes; returns the usable size
    DestroyHeap,   // frees all blocks of one of mimalloc's heaps
    MapArena,      // takes memory from the kernel, and stores its size through the second argument
    Upkeep,        // allocates or frees only for the allocator itself
    // jemalloc calls these itself, as hook_invoke_alloc and its kin, while its fast paths are off.
    HasAllocated,
    WillFree,
    HasExpanded,
    TellSize,  // tells how large a block really is. Its hook calls no handler.
    Redirect,  // one of kRedirectedFunctions. The shape's `size` is its place there.
};
inline constexpr std::size_t kHandledCallKinds = static_cast<std::size_t>(CallKind::TellSize);

// The places of a function's arguments, from 0.
struct CallShape {
    static constexpr std::uint8_t kNoCount = 6;

    CallKind kind{};
    std::uint8_t size = 0;
    std::uint8_t count = kNoCount;  // by which the size is multiplied
    std::uint8_t block = 0;
};

// The preloaded library stands in for these by their names. In a process that was running already,
// each gets a jump to the library's function of that name.
// clang-format off
inline constexpr std::array kRedirectedFunctions{
    "mmap", "munmap", "mprotect", "mremap", "madvise", "shmat", "shmdt", "_exit", "prctl", "syscall",
    TIDEMARK_C10_REPORT_USAGE, TIDEMARK_C10_REPORT_FAILURE, TIDEMARK_C10_IS_ENABLED,
    TIDEMARK_C10_CPU_NEW, TIDEMARK_C10_CPU_DELETE};
// clang-format on

struct Redirection {
    std::uint64_t replacement;
    std::uint64_t originalSlot;  // the address of the pointer through which that calls the original
};
using Redirections = std::array<Redirection, kRedirectedFunctions.size()>;

// Tells the allocators of a process apart.
using AllocatorNumber = std::uint8_t;
inline constexpr AllocatorNumber kBehindMalloc = 0;  // the one that the preloaded malloc calls

// One hooked function. Its handler gets the function's arguments, and this one's address in xmm0.
struct EntryPoint {
    std::uint64_t original;   // code that does what the function did
    std::uint64_t codeBegin;  // of its allocator
    std::uint64_t codeEnd;
    std::uint64_t visitBlocks;  // mi_heap_visit_blocks, for DestroyHeap; 0 if it was not linked
    CallShape shape;
    AllocatorNumber allocator;
    bool isLate;  // the allocator may have blocks from before the hook
};

struct HookChannel {
    enum Stage : std::uint32_t { Idle, Asked, Taken };
    enum class Question : std::uint8_t { FindCopies, FindGlibc, FindRedirected, Hook };

    struct Binary {
        std::uint64_t begin;
        std::uint64_t bias;
        std::uint64_t identity;  // as in LoadedModule
    };
    struct Copy {
        ScanFacts::Allocator allocator;
        std::uint64_t malloc;     // its function of that very name, or 0
        std::uint32_t hookBytes;  // the pages that its hooks need; 0 if it cannot be hooked
        // Once it is hooked, one of the jumps that were written.
        std::uint64_t firstJump;
        // Otherwise, the name for its mappings, and the notice that tells why not.
        std::array<char, 96> arenaName;
        std::array<char, 512> notice;
    };
    // For the question Hook.
    struct Order {
        std::uint32_t copy;   // among those that were found last
        std::uint64_t pages;  // 0 if the process could map none
        AllocatorNumber allocator;
        bool isLate;
        bool mayBeRunning;  // on another thread
        bool hasShadowStack;
        std::array<std::uint64_t, kHandledCallKinds> handlers;
        // From the thread pointer, of a word that is 0 unless the thread is in an allocator.
        std::int64_t insideOffset;
        std::uint64_t usesSlack;  // the address of that member of ScanFacts
        // Only under `tidemark attach`.
        std::uint64_t journal;  // the address of the PatchJournal
        Redirections redirections;
    };

    std::atomic<std::uint64_t> owner;  // the thread pointer of the thread that has the channel
    // The process goes from Idle to Asked, and back if it gives up. `tidemark run` does the rest.
    std::atomic<std::uint32_t> stage;
    Question question;
    Binary binary;
    Order order;
    std::uint32_t copiesFound;
    std::array<Copy, 3> copies;  // one of each family at most
};

}  // namespace tidemark::client

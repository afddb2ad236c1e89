// How a preloaded process and `tidemark run` arrange a pointer scan. A thread that is about to end
// the process describes itself here and waits. The scan itself is made from outside.
//
// This is apart from the rings because the thread may be in a signal handler that has interrupted
// the writing of a record.
#pragma once

#include <array>
#include <atomic>
#include <csignal>
#include <cstdint>

#include "client/system/permits.hpp"

namespace tidemark::client {

// A process that one of these ends is scanned first, and has not crashed.
inline constexpr std::array kEndSignals{SIGINT, SIGTERM, SIGHUP, SIGPIPE};

enum class ScanCause : std::uint32_t {
    Fork,         // no scan: a child's scans need to know the blocks that it inherits
    PagesGo,      // no scan: a last look at the pages of the program's mappings
    ManyFrees,    // the program may be tearing down while main still runs
    ExitBegins,   // exit() was called, or main has returned
    ProcessEnds,  // nothing comes after this
};

// The state of a thread at the point where the program's own code was left. The frames below that
// point are Tidemark's or the C library's, and hold only stale pointers.
struct ThreadPosition {
    static constexpr std::size_t kStackPointer = 7;
    static constexpr std::size_t kInstructionPointer = 16;

    // In DWARF's order. Those that hold nothing of the program's are 0.
    std::array<std::uint64_t, 17> registers;
    // Where a signal has saved the vector registers; 0 if the thread made a call.
    std::uint64_t vectorRegisters;
};

struct ScanChannel {
    bool scansAtExit;  // set once, before any thread records
    // These two likewise. The first says that the process's pids are those of its collector.
    bool sharesPids;
    bool isFirst;
    // In a forked process, the value of `asked` in its parent's channel at the fork; or 0.
    std::uint32_t parentsFork;
    std::atomic<std::uint64_t> facts;  // the address of the process's ScanFacts
    std::atomic<bool> hasReachedEnd;   // so the process did not die without warning
    std::atomic<bool> hasMappings;     // of memory, whose pages the collector looks at
    Needs needsInDoubt;                // set once; see server/host/run/inherited_filters.hpp
    // The executable has a malloc of no known allocator, which may never call the hook.
    std::atomic<bool> isMallocReplaced;
    // Ctrl-C has skipped a scan, and is not meant to end the program as well.
    std::atomic<bool> ignoresInterrupt;

    // One thread at a time fills these in, and then raises `asked`.
    ScanCause cause;
    std::uint64_t threadPointer;
    ThreadPosition position;
    std::atomic<std::uint32_t> asked;
    std::atomic<std::uint32_t> answered;  // equals `asked` once the thread may go on
};

}  // namespace tidemark::client

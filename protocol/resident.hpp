// What a process's resident memory consists of. The total is the kernel's RSS, less the pages that
// Tidemark itself has put into the process. The parts always add up to that total.
//
// A Timeline chunk has *samples*, which draw the parts over time. A *breakdown* tells more about
// one moment, in a Resident chunk of its own. A later breakdown replaces the earlier one of the
// same moment. The current ones are written again after each checkpoint, so that every reader meets
// them.
#pragma once

#include <array>
#include <numeric>
#include <string>

#include "protocol/protocol.hpp"

namespace tidemark::protocol {

// The order is part of the format.
enum class ResidentKind : std::uint8_t {
    LiveBlocks,  // the resident part of the blocks of the pool `malloc`
    Mappings,    // private anonymous mappings that the program has made itself
    // A heap whose blocks are not recorded: a runtime's, or that of an allocator without hooks.
    OpaqueHeap,
    AllocatorOverhead,  // headers, and rounding to size classes
    AllocatorFree,      // what the allocator keeps for later blocks, and its own tables
    Stacks,
    Globals,  // the pages of binaries' data that the process has written
    Shared,   // shared memory and files of tmpfs
    Files,    // code and mapped files
    // In a forked process, private memory that it has from its parent.
    Inherited,  // still shared with the parent
    Copied,     // no longer shared, since one of them has written to it
    Unexplained,
};
inline constexpr std::size_t kResidentKinds = 12;

// It holds until the next one.
struct ResidentSample {
    Time time = 0;
    std::array<std::uint64_t, kResidentKinds> bytes{};

    std::uint64_t& operator[](ResidentKind kind) { return bytes[static_cast<std::size_t>(kind)]; }
    std::uint64_t operator[](ResidentKind kind) const {
        return bytes[static_cast<std::size_t>(kind)];
    }
    std::uint64_t total() const { return std::reduce(bytes.begin(), bytes.end()); }
};

enum class ResidentMoment : std::uint8_t {
    Peak,
    Last,        // the latest look; for a process that has ended, the last one before its end
    MostFree,    // when the allocator kept the most free memory for some time; most runs have none
    MostCopied,  // when its forked children had copied the most of its pages; most runs have none
};
inline constexpr std::size_t kResidentMoments = 4;

struct ResidentInfo {
    Time time = 0;
    ResidentMoment moment = ResidentMoment::Last;
    // The total is the kernel's, but the pages were examined at another time, and the parts were
    // carried over from then by the allocations and frees in between.
    bool isEstimate = false;
    std::uint64_t ownBytes = 0;   // Tidemark's, which are in the kernel's RSS but in no part
    std::uint64_t swapBytes = 0;  // in no part either
    // The lowest memory limit of the process's control group and those above it; 0 if there is
    // none.
    std::uint64_t limitBytes = 0;
    bool endsInOomKill = false;  // for Last: the kernel killed the process for lack of memory

    // Only MostFree has the rest. These two add up to its part AllocatorFree. They are both 0, and
    // there are no pins, if some blocks are unknown, as with sampling.
    std::uint64_t releasableBytes = 0;  // whole pages with no live block
    std::uint64_t pinnedBytes = 0;      // on pages that have a live block too
    Time duration = 0;                  // for which three quarters of it stayed free
    std::string allocator;     // that keeps most of it: glibc, jemalloc, tcmalloc, mimalloc
    std::uint32_t arenas = 0;  // glibc's arenas

    // Only MostCopied has these: what the children hold in copies of this process's pages, and how
    // many children do.
    std::uint64_t copiedBytes = 0;
    std::uint32_t copiers = 0;
};

// Only parts of the kind OpaqueHeap have a name, such as "Go heap", and only they can be several.
// Parts of no bytes are left out.
struct ResidentPart {
    ResidentKind kind = ResidentKind::Unexplained;
    std::string name;
    std::uint64_t bytes = 0;
};

// A site whose live blocks lie between stretches of the allocator's free memory. Each stretch is
// counted once, for one of the blocks beside it.
struct PinningSite {
    Id site = 0;
    std::uint64_t count = 0;  // of those blocks
    std::uint64_t bytes = 0;
    std::uint64_t freeBytes = 0;
};

// A site whose blocks lie on pages that forked children have copied.
struct CopiedSite {
    Id site = 0;
    std::uint64_t count = 0;  // of those blocks
    std::uint64_t bytes = 0;
    std::uint64_t copiedBytes = 0;  // in all the children together
};

struct ResidentBreakdown {
    ResidentInfo info;
    std::vector<ResidentPart> parts;
    std::vector<PinningSite> pins;  // only for MostFree; the few with the most free bytes, in order
    std::vector<CopiedSite> copies;  // only for MostCopied; the few with the most copied, in order

    std::uint64_t total() const {
        std::uint64_t bytes = 0;
        for (const ResidentPart& part : parts) bytes += part.bytes;
        return bytes;
    }
};

}  // namespace tidemark::protocol

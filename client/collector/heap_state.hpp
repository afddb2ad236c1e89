// What the collector knows of a process's memory at one instant, for a pointer scan.
#pragma once

#include <memory>

#include "client/stream/pool.hpp"

namespace tidemark::client {

// An accessible mapping of memory that the program has made, touched or not.
struct ProgramMapping {
    std::uint64_t begin = 0;
    std::uint64_t end = 0;
    // The program has chosen its address, or has changed the protection of a part. Runtimes build
    // their heaps in that way, and find the parts by arithmetic and not by pointers.
    bool isCarved = false;
    Index stack = 0;
    std::string_view maker;  // the path of the binary that called mmap, if that is known
};

// A live block of the pool `mmap`.
struct MappedBlock {
    std::uint64_t begin = 0;
    std::uint64_t end = 0;
    std::uint64_t residentBytes = 0;
    protocol::Time start = 0;  // when it was mapped
    Index site = 0;
};

// What the pools `malloc`, `mmap` and `shared` hold, and the most since these were last taken.
struct LiveFigures {
    std::uint64_t allocations = 0;     // so far
    std::uint64_t allocatedBytes = 0;  // likewise
    protocol::Time peakTime = 0;       // of the blocks, in the whole run
    std::uint64_t blocks = 0;
    std::uint64_t blockBytes = 0;
    std::uint64_t mostBlockBytes = 0;
    std::uint64_t mappings = 0;
    std::uint64_t mappedBytes = 0;
    std::uint64_t mostMappedBytes = 0;
    std::uint64_t lazilyFreedBytes = 0;  // in no pool, but resident until the kernel takes them
    std::uint64_t sharedBytes = 0;
    std::uint64_t mostSharedBytes = 0;
    std::uint64_t freedBytes = 0;     // so far, in all three
    protocol::Time lastForkTime = 0;  // 0 if the program has not forked
};

struct LiveSite {
    protocol::Id id = 0;  // 0 if it has no live block
    std::uint32_t weight = 1;
};
using LiveSites = std::vector<LiveSite>;  // by LiveEntry::site

// The live blocks of the pool `malloc`. It is valid until the collector reads on.
struct MallocBlocks {
    const AddressTable<LiveEntry>* table = nullptr;
    // With either of these, the heap has other blocks too.
    bool hasLostEvents = false;
    bool hasPausedAllocations = false;  // that are still live

    std::size_t size() const { return table != nullptr ? table->size() : 0; }
    template <class Visit>
    void forEach(Visit visit) const {
        if (table != nullptr) table->forEach(visit);
    }
};

struct HeapState {
    protocol::Time time = 0;
    protocol::BlockId nextBlock = 0;
    std::vector<ProgramMapping> mappings;  // by address, with those of shared memory
    // The collector keeps these sites defined for as long as somebody holds the list.
    std::shared_ptr<const LiveSites> sites;
    MallocBlocks blocks;
    // These too are valid until the collector reads on. Each is null if there is no such pool.

    const AddressTable<LiveEntry>* mappedBlocks = nullptr;  // they lie in `mappings`
    const AddressTable<LiveEntry>* sharedBlocks = nullptr;  // and so do these
    const AddressTable<LiveEntry>* tensors = nullptr;       // they lie in either
};

}  // namespace tidemark::client

// Counts a process's anonymous pages by what they are for. It joins /proc/PID/pagemap with the live
// blocks: a resident page of the heap belongs to the blocks on it, and what is left of it is free.
#pragma once

#include "server/host/resident/memory_layout.hpp"

namespace tidemark::server {

// What Tidemark has put into the process, by the kernel's counter that it is in.
struct OwnPages {
    std::uint64_t anonymousBytes = 0;
    std::uint64_t fileBytes = 0;
    std::uint64_t sharedBytes = 0;
};

struct PageCount {
    protocol::ResidentSample parts;             // without Shared, Files and Copied
    std::vector<protocol::ResidentPart> heaps;  // they add up to the part OpaqueHeap
    OwnPages own;
    std::uint64_t wholeFreeBytes = 0;  // of the part AllocatorFree, in pages with no block
    client::AllocatorFamily keeperOfFree = client::AllocatorFamily::Glibc;  // of the most
    std::uint32_t arenasWithFree = 0;  // the fewest that keep nine tenths of it
};

// Blocks of one site that lie beside free memory.
struct Pin {
    client::Index site = 0;
    std::uint64_t count = 0;
    std::uint64_t bytes = 0;
    std::uint64_t freeBytes = 0;
};

// The calls come in the order in which they are declared. The process may run meanwhile.
class PageCensus {
public:
    // `anonymousBytes` is the kernel's count.
    PageCensus(const MemoryLayout& layout, std::uint64_t anonymousBytes);

    void addBlock(std::uint64_t address, std::uint64_t size);
    // Throws ScanFailure.
    PageCount count(const ProcessMemory& memory, bool isForked);
    // Most free bytes first.
    std::vector<Pin> findPins(const client::MallocBlocks& blocks);

private:
    // The bytes of one page.
    struct PageUse {
        std::uint16_t live = 0;
        std::uint16_t used = 0;  // with the allocator's overhead for those
    };
    struct Heap {
        const AreaRole* role;
        std::size_t firstPage;  // in `pages_`
    };
    class Tally;

    // Null if the address is in none.
    const Heap* heapAt(std::uint64_t address);
    std::size_t pageAt(const Heap& heap, std::uint64_t address) const;
    void addBytes(const Heap* heap, AddressSpan span, std::uint16_t PageUse::*counter);

    const MemoryLayout& layout_;
    const std::uint64_t anonymousBytes_;
    std::vector<Heap> heaps_;  // the areas that may have blocks, by address
    const Heap* lastHeap_ = nullptr;
    std::vector<PageUse> pages_;
    std::vector<bool> isResident_;
};

}  // namespace tidemark::server

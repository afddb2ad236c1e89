// Counts the pages that a process and its forked children no longer share, and puts them down to
// the process's blocks.
//
// /proc/PID/pagemap tells only whether a page is mapped once or more often. A page that parent and
// child both have, and that one of them has to itself, is either a copy or new in both. It is a
// copy if it has a block from before the fork, or if the child has had too few faults to have made
// it.
#pragma once

#include <unordered_map>

#include "client/collector/procfs.hpp"
#include "server/host/resident/memory_layout.hpp"

namespace tidemark::server {

struct ForkedChild {
    std::uint32_t pid = 0;
    protocol::Time forkTime = 0;
    std::uint64_t inheritedBytes = 0;  // the most anonymous memory that it can have begun with
    std::uint64_t faults = 0;
    client::procfs::Resident kernel;
};

struct ParentsBlock {
    AddressSpan span;
    protocol::Time start = 0;
    client::Index site = 0;
    std::uint64_t bytes = 0;   // as recorded, which for a mapping is its resident pages
    std::uint32_t weight = 1;  // how many blocks it stands for
};

// The calls come in the order in which they are declared. The processes may run meanwhile.
class CopyCensus {
public:
    struct ChildsCopies {
        std::uint64_t copiedBytes = 0;
        std::uint64_t sharedBytes = 0;  // which may yet be copied
    };

    // Unless it `knowsAllBlocks`, any page may have one from before a fork. Throws ScanFailure.
    CopyCensus(const ProcessMemory& parent, const MemoryLayout& layout,
               std::uint64_t anonymousBytes, bool knowsAllBlocks);

    void addBlock(const ParentsBlock& block);
    // Throws ScanFailure.
    ChildsCopies addChild(const ForkedChild& child);
    // The copies of the block, in all the children together.
    double copiedBytesOf(const ParentsBlock& block);

private:
    static constexpr std::uint64_t kChunkPages = 512;
    static constexpr std::uint64_t kChunkBytes = kChunkPages * ProcessMemory::kPageBytes;

    // One of the parent's.
    struct Page {
        protocol::Time oldestBlock = INT64_MAX;
        float copies = 0;
        bool isPresent = false;
        // The parent has a page to itself, and no child has been counted for the one that it left.
        bool hasLeftOriginal = false;
    };
    struct Chunk {
        std::array<Page, kChunkPages> pages;
        client::AllocatorFamily family = client::AllocatorFamily::Glibc;
        AddressSpan used;  // around the pages that are present
    };

    void addPage(const AreaRole& role, std::uint64_t address, std::uint64_t entry,
                 bool knowsAllBlocks);
    // Calls visit(page, the bytes of `span` on it).
    template <class Visit>
    void forEachPageIn(AddressSpan span, Visit visit);

    std::unordered_map<std::uint64_t, Chunk> chunks_;  // by address / kChunkBytes; none is empty
    Chunk* lastChunk_ = nullptr;                       // pages are added by address
};

}  // namespace tidemark::server

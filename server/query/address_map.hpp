// How a pool's blocks lie in memory at one instant.
#pragma once

#include "server/model/types.hpp"

namespace tidemark::server {

struct AddressRange {
    std::uint64_t address = 0;
    std::uint64_t size = 0;

    std::uint64_t end() const { return address + size; }
    bool operator==(const AddressRange&) const = default;
};

struct MappedBlock {
    AddressRange range;  // of a sampled block, its own size and not that of all it stands for
    BlockId id = 0;
    SiteIndex site = 0;
    Time start = 0;
};

// All lists are by address.
struct Segment {
    AddressRange range;
    std::vector<MappedBlock> blocks;
    std::vector<AddressRange> holes;
    std::uint64_t usedBytes = 0;  // its size less its holes
};

struct AddressMap {
    // The parent's live blocks that hold or have held the pool's, with adjacent ones joined.
    std::vector<Segment> segments;
    // Some blocks lie in no parent's. Each run of those with no hole over 1 MiB is a segment, and
    // nothing says that its holes are the pool's to use.
    bool hasGuessedSegments = false;
    std::uint64_t segmentBytes = 0;
    std::uint64_t usedBytes = 0;
    AddressRange largestHole;  // the lowest of equals; of size 0 if there is none
    std::string caveat;        // a sentence, if a gap or sampling makes the map partial
};

// After every event up to `time`.
AddressMap addressMapOf(const Capture& capture, PoolId pool, Time time,
                        const std::stop_token& stop = {});

struct PoolEvent {
    Time time = 0;
    BlockId block = 0;
    std::uint64_t address = 0;
    std::uint64_t size = 0;
    bool isFree = false;
};

// The pool's first allocation or free after `time` if `later`, else its last one before.
std::optional<PoolEvent> adjacentEvent(const Capture& capture, PoolId pool, Time time, bool later,
                                       const std::stop_token& stop = {});

}  // namespace tidemark::server

// The payload of a Memory chunk: allocations and frees, paired and in order.
//
// A chunk can be decoded alone. Each event then has its time, block, size, site and thread, which
// is all that curves and totals need. Only addresses may depend on earlier chunks.
//
//   payload = varint events, first block, the time step to count from;
//             varint columns; (varint bytes, bytes)*
//
//   ops          a byte per event: the Op in bits 0-1, then time steps since the last event,
//                where 63 means "add the next value of long pauses"
//   long pauses
//   threads      runs: thread id, events
//   shapes       a shape is a site and a size. 0 takes the next entry of `new shapes`; n is the
//                chunk's n-th. One for each allocation, and each free of an earlier chunk's block
//   new shapes   site (as a difference from the last), size
//   reuses       a byte per allocation. n > 0: the address of the chunk's n-th most recent free
//                in its size class (memory_format.hpp). 0: the next value of `addresses`
//   addresses    the difference from the end of the last block given this way
//   distances    three columns, with the first, second and later bytes of each varint: how many
//                blocks back the freed one was allocated
//   strides      or its id as a difference from the last freed block's
#pragma once

#include "protocol/chunk.hpp"

namespace tidemark::protocol {

struct MemoryEvent {
    static constexpr std::uint32_t kNoEvent = ~std::uint32_t{0};

    Time time = 0;
    BlockId block = 0;
    std::uint64_t size = 0;
    // 0 for the free of an earlier chunk's block, and for whatever took its address from one.
    std::uint64_t address = 0;
    // The index of the earlier event that has the same address: a free's allocation, or the free
    // whose address an allocation reuses. A reader that knows the live blocks fills in addresses
    // in one pass: copy from this event if there is one, else look up a free's block.
    std::uint32_t sameAddressAs = kNoEvent;
    std::uint32_t site = 0;    // index into MemoryBatch::sites
    std::uint32_t thread = 0;  // index into MemoryBatch::threads
    bool isFree = false;
};

inline constexpr BlockId kMaxBlockId = BlockId{1} << 62;

struct MemoryBatch {
    BlockId firstBlock = 0;  // the id that the first allocation gets; the rest count up
    std::vector<Id> sites;
    std::vector<Id> threads;
    std::vector<MemoryEvent> events;
};

// Reuses the storage of `batch`. Throws FormatError.
void decodeMemory(ByteView payload, MemoryBatch& batch);

}  // namespace tidemark::protocol

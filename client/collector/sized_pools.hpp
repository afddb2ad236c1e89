// Pools that know only sizes. Their blocks get made-up addresses. A free ends the newest block of
// its size; if there is none, it takes its bytes from the newest blocks.
#pragma once

#include <set>

#include "client/stream/blocks_by_address.hpp"

namespace tidemark::client {

class SizedPools {
public:
    explicit SizedPools(BlocksByAddress& liveSet) : liveSet_(liveSet) {}

    // The event's address is not used.
    void allocate(BlockEvent event, std::uint64_t size, Index label);
    void release(BlockEvent event, std::uint64_t size, Index label);
    void forget(const Pool& pool) { pools_.erase(pool.definition.id); }

private:
    struct Blocks {
        std::map<std::uint64_t, std::uint64_t> sizes;              // by address, so oldest first
        std::set<std::pair<std::uint64_t, std::uint64_t>> bySize;  // with the address
        std::uint64_t pausedBytes = 0;
    };

    // Frees up to `size` bytes of the block at the event's address, and returns how many.
    std::uint64_t take(Blocks& blocks, const BlockEvent& event, std::uint64_t size, Index label);

    BlocksByAddress& liveSet_;
    std::map<protocol::PoolId, Blocks> pools_;
    std::uint64_t serial_ = 0;
};

}  // namespace tidemark::client

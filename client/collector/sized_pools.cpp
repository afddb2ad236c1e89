#include "client/collector/sized_pools.hpp"

namespace tidemark::client {
namespace {

// Far from any memory and from one another, so that no pool seems to lie in another.
std::uint64_t madeUpAddress(const Pool& pool, std::uint64_t serial) {
    return std::uint64_t{1} << 63 | std::uint64_t{pool.definition.id} << 50 | serial;
}

}  // namespace

void SizedPools::allocate(BlockEvent event, std::uint64_t size, Index label) {
    Blocks& blocks = pools_[event.pool.definition.id];
    if (liveSet_.pause().isOn()) {
        blocks.pausedBytes += size;
        return liveSet_.pause().skipAllocation();
    }
    event.address = madeUpAddress(event.pool, ++serial_);
    liveSet_.allocate(event, size, label);
    size = event.pool.live.find(event.address)->size;
    blocks.sizes.emplace(event.address, size);
    blocks.bySize.emplace(size, event.address);
}

std::uint64_t SizedPools::take(Blocks& blocks, const BlockEvent& event, std::uint64_t size,
                               Index label) {
    const std::uint64_t had = blocks.sizes.extract(event.address).mapped();
    blocks.bySize.erase({had, event.address});
    if (had <= size) {
        liveSet_.release(event, label);
        return had;
    }
    liveSet_.shorten(event, event.address, had - size, label);
    blocks.sizes.emplace(event.address, had - size);
    blocks.bySize.emplace(had - size, event.address);
    return size;
}

void SizedPools::release(BlockEvent event, std::uint64_t size, Index label) {
    Blocks& blocks = pools_[event.pool.definition.id];
    if (auto after = blocks.bySize.upper_bound({size, ~std::uint64_t{0}});
        after != blocks.bySize.begin() && (--after)->first == size) {
        event.address = after->second;
        take(blocks, event, size, label);
        return;
    }
    const std::uint64_t unrecorded = std::min(size, blocks.pausedBytes);
    blocks.pausedBytes -= unrecorded;
    size -= unrecorded;
    while (size != 0 && !blocks.sizes.empty()) {
        event.address = blocks.sizes.rbegin()->first;
        size -= take(blocks, event, size, std::exchange(label, 0));
    }
    event.address = 0;
    if (size != 0) liveSet_.reportAnomaly(protocol::AnomalyKind::UnmatchedFree, event);
}

}  // namespace tidemark::client

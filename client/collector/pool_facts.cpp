// Events that are told in terms of the live blocks: accesses, reserves, failures and snapshots.
#include <algorithm>

#include "client/collector/live_set.hpp"
#include "client/collector/nesting.hpp"

namespace tidemark::client {

using namespace protocol;

const LiveEntry* LiveSet::blockAround(Pool& pool, std::uint64_t address) {
    if (const LiveEntry* const block = pool.live.find(address)) return block;
    if (!pool.extents) {
        const LongWork work(region_);
        pool.extents.emplace();
        pool.live.forEach(
            [&](const LiveEntry& block) { pool.extents->emplace(block.address, block.size); });
    }
    auto around = pool.extents->upper_bound(address);
    if (around == pool.extents->begin()) return nullptr;
    const auto [start, size] = *--around;
    return address - start < size ? pool.live.find(start) : nullptr;
}

void LiveSet::access(Pool& pool, Access access) {
    const LiveEntry* const block = blockAround(pool, access.address);
    if (block == nullptr && pause_.isOn()) return;
    access.pool = pool.definition.id;
    access.block = block != nullptr ? block->id : 0;
    access.position = memoryEvents_;
    stream_.timeline().accesses.push_back(access);
}

void LiveSet::accessAny(std::span<const std::uint64_t> words, Access access) {
    std::vector<Access>& accesses = stream_.timeline().accesses;
    const std::size_t first = accesses.size();
    access.position = memoryEvents_;
    for (const std::uint64_t word : words) {
        if (word < nesting::kLowestAddress) continue;
        const LiveEntry* innermost = nullptr;
        std::pair<unsigned, BlockId> deepest;  // and of those, the newest
        for (Pool& pool : pools_) {
            if (pool.live.size() == 0 || pool.handsOutOffsets || pool.isMalloc || pool.isMmap)
                continue;
            const LiveEntry* const block = blockAround(pool, word);
            if (block == nullptr) continue;
            const Container* const around = nesting::containerOf(pool, block->address);
            const std::pair rank(around != nullptr ? nesting::depthInside(*around) : 0, block->id);
            if (rank < deepest) continue;
            deepest = rank;
            innermost = block;
            access.pool = pool.definition.id;
        }
        if (innermost == nullptr) continue;
        access.address = word;
        access.block = innermost->id;
        const std::span earlier = std::span(accesses).subspan(first);
        if (std::ranges::find(earlier, access.block, &Access::block) == earlier.end())
            accesses.push_back(access);
    }
}

void LiveSet::setReserved(Time time, Pool& pool, std::uint64_t bytes) {
    pool.reservedBytes = bytes;
    pool.peakReservedBytes = std::max(pool.peakReservedBytes, bytes);
    // Freeing many containers at once must not overfill a chunk.
    std::vector<Reservation>& changes = stream_.timeline().reservations;
    if (changes.size() >= kMaxRows / 2 && changes.back().time == time) {
        const auto same = std::find_if(changes.rbegin(), changes.rend(), [&](const auto& change) {
            return change.pool == pool.definition.id;
        });
        if (same != changes.rend() && same->time == time) changes.erase(std::next(same).base());
    }
    changes.push_back({time, pool.definition.id, bytes});
}

void LiveSet::tellReserved(Time time, Pool& pool, std::uint64_t bytes) {
    pool.tellsItsReserve = true;
    if (bytes != pool.reservedBytes) setReserved(time, pool, bytes);
}

void LiveSet::fail(const BlockEvent& event, std::uint64_t size, DevicePayload device) {
    const PoolId pool = event.pool.definition.id;
    stream_.timeline().failures.push_back({event.time, event.thread.id, pool,
                                           dictionary_.stackId(event.stack), size,
                                           ledger_.pool(pool).liveBytes(), event.pool.reservedBytes,
                                           device.freeBytes, device.totalBytes});
}

void LiveSet::snapshot(Time time, std::int32_t device, DevicePayload memory) {
    DeviceSnapshot snapshot{time, device, memory.freeBytes, memory.totalBytes};
    const Totals place = ledger_.place(device);
    snapshot.recordedBytes = place.liveBytes();
    for (const Pool& pool : pools_) {
        if (pool.definition.device == device && pool.definition.isLeftOutOfSnapshots())
            snapshot.recordedBytes -= ledger_.pool(pool.definition.id).liveBytes();
        if (pool.definition.device != device || pool.peakReservedBytes == 0 ||
            (pool.parent != nullptr && pool.parent->peakReservedBytes != 0))
            continue;
        const Totals& totals = ledger_.pool(pool.definition.id);
        snapshot.recordedBytes +=
            pool.definition.idleReserve(pool.reservedBytes, totals.liveBytes());
        snapshot.reservedBytes += pool.reservedBytes;
        snapshot.allocatedBytes += totals.liveBytes();
        snapshot.peakReservedBytes += pool.peakReservedBytes;
        snapshot.peakAllocatedBytes += totals.peakBytes;
    }
    // What lies outside the caching pools is both reserved and allocated.
    const std::uint64_t outside =
        snapshot.recordedBytes - std::min(snapshot.recordedBytes, snapshot.reservedBytes);
    snapshot.reservedBytes += outside;
    snapshot.allocatedBytes += outside;
    const bool caches = snapshot.peakReservedBytes != 0;
    snapshot.peakReservedBytes =
        std::max({snapshot.peakReservedBytes, snapshot.reservedBytes, place.peakBytes});
    snapshot.peakAllocatedBytes =
        std::max(caches ? snapshot.peakAllocatedBytes : place.peakBytes, snapshot.allocatedBytes);
    for (const DeviceSnapshot& last : stream_.tally().snapshots())
        if (last.device == device) {
            snapshot.peakReservedBytes =
                std::max(snapshot.peakReservedBytes, last.peakReservedBytes);
            snapshot.peakAllocatedBytes =
                std::max(snapshot.peakAllocatedBytes, last.peakAllocatedBytes);
        }
    stream_.timeline().snapshots.push_back(snapshot);
}

}  // namespace tidemark::client

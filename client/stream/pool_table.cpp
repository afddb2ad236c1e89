#include "client/stream/pool_table.hpp"

#include <algorithm>
#include <bit>

#include "client/stream/nesting.hpp"

namespace tidemark::client {

using namespace protocol;

Pool& PoolTable::named(std::string_view name) {
    if (!byName_.contains(name) && pools_.size() >= kMaxPools - 2) name = "(other pools)";
    if (const auto known = byName_.find(name); known != byName_.end()) return *known->second;
    Pool& pool = pools_.emplace_back();
    pool.definition = {static_cast<PoolId>(pools_.size()), std::string(name)};
    pool.isMalloc = name == "malloc";
    pool.isMmap = name == "mmap";
    if (pool.isMalloc) pool.smallestExactBytes = std::bit_floor(source_.sampleBytes());
    byId_[pool.definition.id] = &pool;
    byName_.emplace(name, &pool);
    define(pool);
    return pool;
}

void PoolTable::define(const Pool& pool) {
    stream_.definitions().pools.push_back(pool.definition);
    ledger_.definePool(pool.definition.id, pool.definition.device);
}

bool PoolTable::declare(Pool& pool, PoolKind kind, std::int32_t device, std::string_view parent) {
    PoolDef& definition = pool.definition;
    const bool onDevice = kind == PoolKind::Device || kind == PoolKind::Managed;
    device = onDevice ? std::max(device, 0) : kHost;
    Pool* const parentPool = parent.empty() ? pool.parent : &named(parent);
    const bool changes =
        kind != definition.kind || device != definition.device || parentPool != pool.parent;
    if (changes && (pool.hasHadBlock || kind > PoolKind::Managed ||
                    (parentPool != nullptr && nesting::isAncestorOrSelf(pool, *parentPool))))
        return false;
    pool.declared = true;
    if (!changes) return true;
    pool.parent = pool.declaredParent = parentPool;
    if (parentPool != nullptr) pool.parents = {parentPool};
    definition.kind = kind;
    definition.device = device;
    definition.parent = parentPool != nullptr ? parentPool->definition.id : 0;
    define(pool);
    return true;
}

void PoolTable::noteParent(Pool& pool, Pool& parent) {
    constexpr std::size_t kMaxRememberedParents = 8;
    std::vector<Pool*>& parents = pool.parents;
    if (std::ranges::find(parents, &parent) != parents.end()) return;
    if (parents.size() == kMaxRememberedParents) parents.pop_back();
    parents.push_back(&parent);

    PoolDef& definition = pool.definition;
    if (pool.parent != nullptr) return;
    if (!pool.isSettled()) {
        definition.kind = parent.definition.kind;
        definition.device = parent.definition.device;
    }
    if (definition.device == parent.definition.device && !nesting::isAncestorOrSelf(pool, parent)) {
        pool.parent = &parent;
        definition.parent = parent.definition.id;
    }
    define(pool);
}

void PoolTable::setReserved(Time time, Pool& pool, std::uint64_t bytes) {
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

void PoolTable::tellReserved(Time time, Pool& pool, std::uint64_t bytes) {
    pool.tellsItsReserve = true;
    if (bytes != pool.reservedBytes) setReserved(time, pool, bytes);
}

}  // namespace tidemark::client

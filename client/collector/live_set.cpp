#include "client/collector/live_set.hpp"

#include "client/collector/nesting.hpp"

namespace tidemark::client {

using namespace protocol;

LiveSet::LiveSet(Region& region, StreamWriter& stream, Dictionary& dictionary, bool forked)
    : region_(region), stream_(stream), dictionary_(dictionary), forked_(forked) {}

Pool& LiveSet::poolNamed(std::string_view name) {
    if (!poolsByName_.contains(name) && pools_.size() >= kMaxPools - 2) name = "(other pools)";
    if (const auto known = poolsByName_.find(name); known != poolsByName_.end())
        return *known->second;
    Pool& pool = pools_.emplace_back();
    pool.definition = {static_cast<PoolId>(pools_.size()), std::string(name)};
    poolsById_[pool.definition.id] = &pool;
    poolsByName_.emplace(name, &pool);
    define(pool);
    return pool;
}

void LiveSet::define(const Pool& pool) {
    stream_.definitions().pools.push_back(pool.definition);
    ledger_.definePool(pool.definition.id, pool.definition.device);
}

void LiveSet::declare(const BlockEvent& event, PoolKind kind, std::int32_t device,
                      std::string_view parent) {
    Pool& pool = event.pool;
    PoolDef& definition = pool.definition;
    const bool onDevice = kind == PoolKind::Device || kind == PoolKind::Managed;
    device = onDevice ? std::max(device, 0) : kHost;
    Pool* const parentPool = parent.empty() ? pool.parent : &poolNamed(parent);
    const bool changes =
        kind != definition.kind || device != definition.device || parentPool != pool.parent;
    if (changes && (pool.hasHadBlock || kind > PoolKind::Managed ||
                    (parentPool != nullptr && nesting::isAncestorOrSelf(pool, *parentPool))))
        return reportAnomaly(AnomalyKind::IgnoredPoolDeclaration, event);
    pool.declared = true;
    if (!changes) return;
    pool.parent = parentPool;
    definition.kind = kind;
    definition.device = device;
    definition.parent = parentPool != nullptr ? parentPool->definition.id : 0;
    define(pool);
}

void LiveSet::noteFirstBlock(const BlockEvent& event, std::uint64_t size) {
    event.pool.hasHadBlock = true;
    nesting::settleParent(event.pool, pools_, event.address, size);
    if (event.pool.parent != nullptr) define(event.pool);
}

void LiveSet::allocate(const BlockEvent& event, std::uint64_t size, Index label) {
    Pool& pool = event.pool;
    if (size > kMaxBlockBytes) [[unlikely]] {
        reportAnomaly(AnomalyKind::ImpossibleSize, event);
        size = 0;
    }
    if (event.address < nesting::kLowestAddress) [[unlikely]]
        pool.handsOutOffsets = true;
    if (pool.live.isCrowded()) [[unlikely]] {
        const LongWork work(region_);
        if (!pool.hasHadBlock) noteFirstBlock(event, size);
        pool.live.grow();
    }
    if (pool.live.find(event.address) != nullptr) [[unlikely]] {
        const LiveEntry earlier = pool.live.take(event.address);
        reportAnomaly(AnomalyKind::DoubledAddress, event, dictionary_.siteAt(earlier.site).stack);
        end(event, pool, earlier);
    }
    Container* container = nullptr;
    if (pool.parent != nullptr) {
        nesting::forgetOrphan(pool, event.address);
        container = nesting::findContainer(pool, event.address, size);
    }

    AppThread& thread = event.thread;
    const SiteKey key{pool.definition.id, event.stack,   label,
                      thread.owner(),     thread.zone(), container ? container->site : 0};
    const auto [site, isNewSite] = dictionary_.site(key);
    if (isNewSite) [[unlikely]]
        ledger_.defineSite(site, key.pool, key.container);
    const BlockId id = stream_.blocks().allocate(event.time, thread.id, dictionary_.siteId(site),
                                                 event.address, size);
    const LiveEntry& block =
        pool.live.insert({event.address, id, event.time, size, site, thread.index});
    ledger_.allocate(site, size, event.time);
    thread.countAllocation(size);

    if (container != nullptr && nesting::moveIn(pool, *container, block))
        reportReserved(event.time, pool);
    if (pool.isParent) nesting::offer(pool, block);
}

void LiveSet::release(const BlockEvent& event) {
    if (const LiveEntry block = event.pool.live.take(event.address); block.used()) [[likely]]
        return end(event, event.pool, block);
    if (nesting::forgetOrphan(event.pool, event.address)) return;
    if (forked_)
        ++stream_.timeline().info.inheritedFrees;
    else
        reportAnomaly(AnomalyKind::UnmatchedFree, event);
}

void LiveSet::releaseToResize(const BlockEvent& event) {
    event.thread.resizing.reset();
    if (const LiveEntry* const block = event.pool.live.find(event.address))
        event.thread.resizing = {block->size, dictionary_.siteAt(block->site).stack};
    release(event);
}

void LiveSet::undoResize(BlockEvent event) {
    if (!event.thread.resizing) return;
    event.stack = event.thread.resizing->stack;
    allocate(event, event.thread.resizing->size, 0);
}

void LiveSet::end(const BlockEvent& event, Pool& pool, const LiveEntry& block) {
    if (pool.isParent) endTenants(event, pool, block.address);
    if (pool.parent != nullptr) nesting::moveOut(pool, block);
    stream_.blocks().release(event.time, event.thread.id, dictionary_.siteId(block.site),
                             block.address, block.size, block.id);
    ledger_.release(block.site, block.size, event.time - block.start);
    event.thread.countFree(block.size);
}

// An arena may be given back with blocks still in it; they end with it.
void LiveSet::endTenants(const BlockEvent& event, Pool& parent, std::uint64_t address) {
    const auto found = parent.containers.find(address);
    if (found == parent.containers.end()) return;
    const auto node = parent.containers.extract(found);
    const Container& container = node.mapped();
    for (const Container::Tenant& tenant : container.tenants) {
        if (!nesting::isTenant(tenant, container)) continue;
        Pool& pool = *tenant.pool;
        const LiveEntry block = pool.live.take(tenant.address);
        end(event, pool, block);
        // Which container an offset lies in was a guess, so it lives on if another has room.
        if (const SiteKey& site = dictionary_.siteAt(block.site);
            pool.handsOutOffsets && nesting::findContainer(pool, block.address, block.size))
            allocate({event.time, event.thread, pool, block.address, site.stack}, block.size,
                     site.label);
        else
            nesting::rememberOrphan(pool, tenant.address);
        region_.reportProgress();
    }
    for (Pool* const reserver : container.reservers) {
        reserver->reservedBytes -= container.size;
        reportReserved(event.time, *reserver);
    }
}

void LiveSet::reportReserved(Time time, const Pool& pool) {
    stream_.timeline().reservations.push_back({time, pool.definition.id, pool.reservedBytes});
}

void LiveSet::reportAnomaly(AnomalyKind kind, const BlockEvent& event, Index earlierStack) {
    stream_.addAnomaly({kind, event.time, event.pool.definition.id, event.address,
                        dictionary_.stackId(event.stack), dictionary_.stackId(earlierStack)});
}

std::size_t LiveSet::size() const {
    std::size_t blocks = 0;
    for (const Pool& pool : pools_) blocks += pool.live.size();
    return blocks;
}

void LiveSet::markInUse() {
    for (const Pool& pool : pools_)
        pool.live.forEach([&](const LiveEntry& block) { dictionary_.markThread(block.thread); });
    for (const Index site : dictionary_.sitesOldestFirst()) {
        const SiteState state = ledger_.siteState(site);
        if (state.live.count != 0 || state.atTotalPeak.count != 0 || state.atPlacePeak.count != 0 ||
            state.atPoolPeak.count != 0)
            dictionary_.markSite(site);
    }
}

}  // namespace tidemark::client

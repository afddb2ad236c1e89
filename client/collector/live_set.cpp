#include "client/collector/live_set.hpp"

#include <algorithm>
#include <bit>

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
    pool.isMalloc = name == "malloc";
    pool.isMmap = name == "mmap";
    if (pool.isMalloc) pool.smallestExactBytes = std::bit_floor(region_.sampleBytes);
    poolsById_[pool.definition.id] = &pool;
    poolsByName_.emplace(name, &pool);
    define(pool);
    return pool;
}

Pool& LiveSet::systemPool(std::string_view name) {
    Pool& pool = poolNamed(name);
    if (pool.isMalloc || pool.isMmap) search_.addSystemPool(pool);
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
    pool.parent = pool.declaredParent = parentPool;
    if (parentPool != nullptr) pool.parents = {parentPool};
    definition.kind = kind;
    definition.device = device;
    definition.parent = parentPool != nullptr ? parentPool->definition.id : 0;
    define(pool);
}

void LiveSet::makeRoom(Pool& pool) {
    const LongWork work(region_);
    pool.live.grow();
}

Index LiveSet::siteOf(const SiteKey& key) {
    const auto [site, isNew] = dictionary_.site(key);
    if (isNew) [[unlikely]]
        ledger_.defineSite(site, key.pool, key.container,
                           dictionary_.traitsAt(key.traits).counting);
    return site;
}

void LiveSet::addToWindow(EventWindow::Event event, Pool& pool) {
    event.poolBytesAfter = ledger_.pool(pool.definition.id).liveBytes();
    event.totalBytesAfter = total().liveBytes();
    pool.peakSinceReset = std::max(pool.peakSinceReset, event.poolBytesAfter);
    peakSinceReset_ = std::max(peakSinceReset_, event.totalBytesAfter);
    window_.add(event);
}

void LiveSet::allocate(const BlockEvent& event, std::uint64_t size, Index label, Index traits) {
    place(event, size,
          {0, event.stack, label, event.thread.owner(), event.thread.zone(), 0, traits});
}

void LiveSet::place(const BlockEvent& event, std::uint64_t size, SiteKey site) {
    size = clearAddress(event, size);
    const LiveEntry& block = enter(event, size, site);
    event.thread.countAllocation(block.id, size);
    addToWindow({event.time, EventWindow::kIsAllocation, event.address, size, 0, 0, block.site, 0},
                event.pool);
    if (!held_.empty()) [[unlikely]]
        resettle(event);
}

BlockId LiveSet::allocateAt(const BlockEvent& event, std::uint64_t size, Index site) {
    return enterAt(event, clearAddress(event, size), site, event.thread.index).id;
}

void LiveSet::forgetAllBlocks() {
    for (Pool& pool : pools_) {
        pool.live.forEach([&](const LiveEntry& block) { search_.noteLeaving(pool, block); });
        pool.live = {};
        pool.extents.reset();
        pool.placements = {};
        pool.containers.clear();
    }
}

void LiveSet::restore(Pool& pool, const LiveEntry& block) {
    pool.hasHadBlock = true;
    search_.noteBlock(pool, block.address, block.size);
    const LiveEntry& entry = pool.live.insert(block);
    search_.noteOutermost(pool, entry);
    if (pool.offersAllBlocks) nesting::offer(pool, entry);
}

std::uint64_t LiveSet::clearAddress(const BlockEvent& event, std::uint64_t size) {
    Pool& pool = event.pool;
    if (size > kMaxBlockBytes) [[unlikely]] {
        reportAnomaly(AnomalyKind::ImpossibleSize, event);
        size = 0;
    }
    if (event.address < nesting::kLowestAddress) [[unlikely]]
        pool.handsOutOffsets = true;
    if (pool.live.isCrowded()) [[unlikely]]
        makeRoom(pool);
    if (pool.live.find(event.address) != nullptr) [[unlikely]]
        endDoubled(event);
    return size;
}

void LiveSet::endDoubled(const BlockEvent& event) {
    const LiveEntry earlier = event.pool.live.take(event.address);
    if (std::ranges::find(resizes_, earlier.id, &Resize::block) == resizes_.end())
        reportAnomaly(AnomalyKind::DoubledAddress, event, dictionary_.siteAt(earlier.site).stack);
    end(event, event.pool, earlier);
}

const LiveEntry& LiveSet::enter(const BlockEvent& event, std::uint64_t size, SiteKey site) {
    Pool& pool = event.pool;
    site.pool = pool.definition.id;
    site.container = 0;
    if (!pool.mayClaim() || !search_.claim(pool, event.address, size))
        return enterAmongOthers(event, size, site);
    return enterAt(event, size, siteOf(site), event.thread.index);
}

const LiveEntry& LiveSet::enterAt(const BlockEvent& event, std::uint64_t size, Index site,
                                  Index thread, const Container* container) {
    Pool& pool = event.pool;
    const BlockId id = stream_.blocks().allocate(event.time, dictionary_.threadId(thread),
                                                 dictionary_.siteId(site), event.address, size);
    ++memoryEvents_;
    const LiveEntry& block = pool.live.insert({event.address, id, event.time, size, site, thread});
    outline_.before(event.time, ledger_);
    ledger_.allocate(site, size, event.time);
    pool.hasHadBlock = true;
    search_.noteBlock(pool, event.address, size);
    if (container == nullptr) search_.noteOutermost(pool, block);
    if (pool.offersAllBlocks) [[unlikely]]
        nesting::offer(pool, block);
    if (pool.extents) [[unlikely]]
        pool.extents->emplace(block.address, block.size);
    return block;
}

void LiveSet::release(const BlockEvent& event, Index label) {
    if (const LiveEntry block = event.pool.live.take(event.address); block.used()) [[likely]]
        return end(event, event.pool, block, label);
    explainUnmatchedFree(event);
}

void LiveSet::releaseIfLive(const BlockEvent& event) {
    const LiveEntry block = event.pool.live.take(event.address);
    if (block.used()) end(event, event.pool, block);
}

void LiveSet::explainUnmatchedFree(const BlockEvent& event) {
    if (nesting::forgetOrphan(event.pool, event.address) || pause_.explainsFree()) return;
    if (event.pool.isMalloc && hiddenFrees_ < region_.hiddenAllocations.load())
        ++hiddenFrees_;
    else if (forked_)
        ++stream_.timeline().info.inheritedFrees;
    else
        reportAnomaly(AnomalyKind::UnmatchedFree, event);
}

void LiveSet::end(const BlockEvent& event, Pool& pool, const LiveEntry& block, Index label) {
    const Time start = pool.firstBlockOf(block).start;
    const ContainerNode gone =
        block.mayBeContainer() ? closeContainer(event, pool, block.address) : ContainerNode();
    leave(event, pool, block, label);
    if (!gone || gone.mapped().countsInZones) event.thread.countFree(block.size);
    addToWindow({event.time, start, block.address, block.size, 0, 0, block.site, label}, pool);
    if (gone) evict(event, gone.mapped(), false);
}

void LiveSet::leave(const BlockEvent& event, Pool& pool, const LiveEntry& block, Index label) {
    search_.noteLeaving(pool, block);
    if (pool.placements.size() != 0) nesting::moveOut(pool, block);
    if (block.mayBeContainer()) pool.firstBlocks.erase(block.id);
    if (pool.extents) [[unlikely]]
        pool.extents->erase(block.address);
    if (label != 0) [[unlikely]]
        stream_.timeline().freeLabels.push_back({event.time, block.id, dictionary_.textId(label)});
    stream_.blocks().release(event.time, event.thread.id, dictionary_.siteId(block.site),
                             block.address, block.size, block.id);
    ++memoryEvents_;
    outline_.before(event.time, ledger_);
    ledger_.release(block.site, block.size, event.time - block.start);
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
    window_.forEach([this](std::uint64_t /*sequence*/, const EventWindow::Event& event) {
        dictionary_.markSite(event.site);
        dictionary_.markText(event.freeLabel);
    });
    for (const Pool& pool : pools_)
        pool.live.forEach([&](const LiveEntry& block) { dictionary_.markThread(block.thread()); });
    for (const Index site : dictionary_.sitesOldestFirst()) {
        const SiteState state = ledger_.siteState(site);
        if (state.live.count != 0 || state.atTotalPeak.count != 0 || state.atPlacePeak.count != 0 ||
            state.atPoolPeak.count != 0)
            dictionary_.markSite(site);
    }
}

}  // namespace tidemark::client

#include "client/stream/blocks_by_address.hpp"

#include <algorithm>

#include "client/stream/nesting.hpp"

namespace tidemark::client {

using namespace protocol;

namespace {

// What a mapping counts at least, once it has `more` bytes of other pools' blocks.
std::uint64_t leastSizeOf(const Container& mapping, std::uint64_t more) {
    constexpr std::uint64_t kPageMask = 4095;
    const std::uint64_t bytes = std::max(mapping.handedOutBytes, mapping.usedBytes + more);
    return std::min(mapping.size, (bytes + kPageMask) & ~kPageMask);
}

}  // namespace

BlocksByAddress::BlocksByAddress(EventSource& source, StreamWriter& stream, Dictionary& dictionary)
    : source_(source), stream_(stream), dictionary_(dictionary) {}

Pool& BlocksByAddress::systemPool(std::string_view name) {
    Pool& pool = pools_.named(name);
    pool.isMmap = pool.isMmap || name == kSharedPool;
    if (pool.isMalloc || pool.isMmap) search_.addSystemPool(pool);
    return pool;
}

// ---- Allocations and frees ----

void BlocksByAddress::makeRoom(Pool& pool) {
    const EventSource::Busy busy(source_);
    pool.live.grow();
}

Index BlocksByAddress::siteOf(const SiteKey& key) {
    const auto [site, isNew] = dictionary_.site(key);
    if (isNew) [[unlikely]]
        ledger_.defineSite(site, key.pool, key.container,
                           dictionary_.traitsAt(key.traits).counting);
    return site;
}

void BlocksByAddress::addToWindow(EventWindow::Event event, Pool& pool) {
    event.poolBytesAfter = ledger_.pool(pool.definition.id).liveBytes();
    event.totalBytesAfter = total().liveBytes();
    pool.peakSinceReset = std::max(pool.peakSinceReset, event.poolBytesAfter);
    pool.peakSinceReading = std::max(pool.peakSinceReading, event.poolBytesAfter);
    peakSinceReset_ = std::max(peakSinceReset_, event.totalBytesAfter);
    window_.add(event);
}

void BlocksByAddress::allocate(const BlockEvent& event, std::uint64_t size, Index label,
                               Index traits) {
    place(event, size,
          {0, event.stack, label, event.thread.owner(), event.thread.zone(), 0, traits});
}

void BlocksByAddress::place(const BlockEvent& event, std::uint64_t size, SiteKey site) {
    size = clearAddress(event, size);
    const LiveEntry& block = enter(event, size, site);
    event.thread.countAllocation(block.id, size);
    addToWindow(
        {event.time, EventWindow::kIsAllocation, event.address, block.size, 0, 0, block.site, 0},
        event.pool);
    if (!held_.empty()) [[unlikely]]
        placeHeldChildren(event);
}

BlockId BlocksByAddress::allocateAt(const BlockEvent& event, std::uint64_t size, Index site) {
    return enterAt(event, clearAddress(event, size), site, event.thread.index).id;
}

void BlocksByAddress::forgetAllBlocks() {
    for (Pool& pool : pools_) {
        pool.live.forEach([&](const LiveEntry& block) { search_.noteLeaving(pool, block); });
        pool.live = {};
        pool.extents.reset();
        pool.placements = {};
        pool.containers.clear();
    }
}

void BlocksByAddress::restore(Pool& pool, const LiveEntry& block) {
    pool.hasHadBlock = true;
    search_.noteBlock(pool, block.address, block.size);
    const LiveEntry& entry = pool.live.insert(block);
    if (!ledger_.isPlain(entry.site)) entry.threadAndFlag |= LiveEntry::kSpecialSiteFlag;
    search_.noteOutermost(pool, entry);
    if (pool.offersAllBlocks) nesting::offer(pool, entry);
}

std::uint64_t BlocksByAddress::clearAddress(const BlockEvent& event, std::uint64_t size) {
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

void BlocksByAddress::endDoubled(const BlockEvent& event) {
    const LiveEntry earlier = event.pool.live.take(event.address);
    if (std::ranges::find(resizes_, earlier.id, &Resize::block) == resizes_.end())
        reportAnomaly(AnomalyKind::DoubledAddress, event, dictionary_.siteAt(earlier.site).stack);
    end(event, event.pool, earlier);
}

const LiveEntry& BlocksByAddress::enter(const BlockEvent& event, std::uint64_t size, SiteKey site) {
    Pool& pool = event.pool;
    site.pool = pool.definition.id;
    site.container = 0;
    if (!pool.mayClaim() || !search_.claim(pool, event.address, std::max(size, event.extent)))
        return enterAmongOthers(event, size, site);
    return enterAt(event, size, siteOf(site), event.thread.index);
}

const LiveEntry& BlocksByAddress::enterAt(const BlockEvent& event, std::uint64_t size, Index site,
                                          Index thread, const Container* container) {
    Pool& pool = event.pool;
    const BlockId id = stream_.blocks().allocate(event.time, dictionary_.threadId(thread),
                                                 dictionary_.siteId(site), event.address, size);
    ++memoryEvents_;
    const LiveEntry& block = pool.live.insert({event.address, id, event.time, size, site, thread});
    outline_.before(event.time, ledger_);
    ledger_.allocate(site, size, event.time);
    if (!ledger_.isPlain(site)) block.threadAndFlag |= LiveEntry::kSpecialSiteFlag;
    pool.hasHadBlock = true;
    search_.noteBlock(pool, event.address, std::max(size, event.extent));
    if (container == nullptr) search_.noteOutermost(pool, block);
    if (event.extent != 0) [[unlikely]]
        nesting::makeContainer(pool, block).size = event.extent;
    else if (pool.offersAllBlocks) [[unlikely]]
        nesting::offer(pool, block);
    if (pool.extents) [[unlikely]]
        pool.extents->emplace(block.address, block.size);
    return block;
}

void BlocksByAddress::release(const BlockEvent& event, Index label) {
    if (const LiveEntry block = event.pool.live.take(event.address); block.used()) [[likely]]
        return end(event, event.pool, block, label);
    explainUnmatchedFree(event);
}

void BlocksByAddress::releaseIfLive(const BlockEvent& event) {
    const LiveEntry block = event.pool.live.take(event.address);
    if (block.used()) end(event, event.pool, block);
}

void BlocksByAddress::explainUnmatchedFree(const BlockEvent& event) {
    if (nesting::forgetOrphan(event.pool, event.address) || pause_.explainsFree()) return;
    if (event.pool.isMalloc && hiddenFrees_ < source_.hiddenAllocations())
        ++hiddenFrees_;
    else if (source_.isForked())
        ++stream_.timeline().info.inheritedFrees;
    else
        reportAnomaly(AnomalyKind::UnmatchedFree, event);
}

void BlocksByAddress::end(const BlockEvent& event, Pool& pool, const LiveEntry& block,
                          Index label) {
    const Time start = pool.firstBlockOf(block).start;
    const ContainerNode gone =
        block.mayBeContainer() ? closeContainer(event, pool, block.address) : ContainerNode();
    leave(event, pool, block, label);
    if (!gone || gone.mapped().countsInZones) event.thread.countFree(block.size);
    addToWindow({event.time, start, block.address, block.size, 0, 0, block.site, label}, pool);
    if (gone) moveOrFreeChildren(event, gone.mapped(), false);
}

void BlocksByAddress::leave(const BlockEvent& event, Pool& pool, const LiveEntry& block,
                            Index label) {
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

// ---- Live blocks that change ----

void BlocksByAddress::releaseAll(const BlockEvent& event) {
    const EventSource::Busy busy(source_);
    std::vector<std::pair<BlockId, std::uint64_t>> blocks;
    blocks.reserve(event.pool.live.size());
    event.pool.live.forEach(
        [&](const LiveEntry& block) { blocks.emplace_back(block.id, block.address); });
    std::ranges::sort(blocks);
    for (const auto& [id, address] : blocks)
        releaseIfLive({event.time, event.thread, event.pool, address, event.stack});
}

void BlocksByAddress::noteContinuation(Pool& pool, BlockId before, const LiveEntry& block,
                                       FirstBlock first) {
    block.threadAndFlag |= LiveEntry::kContainerFlag;
    pool.firstBlocks.emplace(block.id, first);
    for (Resize& resize : resizes_)
        if (resize.block == before) resize.block = block.id;
}

void BlocksByAddress::continueBlock(const BlockEvent& event, const LiveEntry& block,
                                    std::uint64_t address, std::uint64_t size, SiteKey site,
                                    Index label) {
    const FirstBlock first = event.pool.firstBlockOf(block);
    const ContainerNode gone = nesting::takeContainer(event.pool, block.address);
    leave(event, event.pool, block, label);
    Traits traits = dictionary_.traitsAt(site.traits);
    traits.counting = {.weight = traits.counting.weight, .continues = true};
    site.traits = dictionary_.traits(traits);
    const bool isMapping = gone && event.pool.isSystem && event.pool.isMmap;
    const BlockEvent next{event.time, event.thread, event.pool,
                          address,    site.stack,   isMapping ? gone.mapped().size : event.extent};
    noteContinuation(event.pool, block.id, enter(next, size, site), first);
    if (gone) moveOrFreeChildren(event, gone.mapped(), true);
    if (size < block.size && (!gone || gone.mapped().countsInZones))
        event.thread.countFree(block.size - size);
    addResizeToWindow(event, block, size, first.start, label);
}

void BlocksByAddress::addResizeToWindow(const BlockEvent& event, const LiveEntry& before,
                                        std::uint64_t size, Time start, Index label) {
    if (size == before.size) return;
    const bool grows = size > before.size;
    addToWindow({event.time, grows ? EventWindow::kIsAllocation : start, before.address,
                 grows ? size - before.size : before.size - size, 0, 0, before.site, label},
                event.pool);
}

void BlocksByAddress::shorten(const BlockEvent& event, std::uint64_t address, std::uint64_t size,
                              Index label) {
    const LiveEntry block = event.pool.live.take(event.address);
    if (!block.used()) return;
    if (event.pool.live.find(address) != nullptr) return end(event, event.pool, block, label);
    continueBlock(event, block, address, std::min(size, block.size), dictionary_.siteAt(block.site),
                  label);
}

void BlocksByAddress::setOwner(const BlockEvent& event, Index owner) {
    const LiveEntry* const found = blockAround(event.pool, event.address);
    if (found == nullptr) return;
    SiteKey site = dictionary_.siteAt(found->site);
    const auto container = event.pool.containers.find(found->address);
    if (std::exchange(site.owner, owner) == owner ||
        (container != event.pool.containers.end() && container->second.liveChildren != 0))
        return;
    const LiveEntry block = event.pool.live.take(found->address);
    continueBlock(event, block, block.address, block.size, site, 0);
}

void BlocksByAddress::beginResize(const BlockEvent& event, bool sampled) {
    // A thread that jumps out of the call leaves its entry behind.
    constexpr std::size_t kMaxResizes = 8192;  // one for each thread that can record
    if (resizes_.size() == kMaxResizes) resizes_.erase(resizes_.begin());
    const LiveEntry* const block = event.pool.live.find(event.address);
    resizes_.push_back(
        {event.thread.id, &event.pool, event.address, block != nullptr ? block->id : 0, sampled});
}

void BlocksByAddress::endResize(const BlockEvent& event, ResizeOutcome outcome) {
    const auto last = std::find_if(resizes_.rbegin(), resizes_.rend(), [&](const Resize& resize) {
        return resize.thread == event.thread.id && resize.pool == &event.pool;
    });
    if (last == resizes_.rend()) return;
    const Resize resize = *last;
    resizes_.erase(std::next(last).base());
    if (outcome == ResizeOutcome::Unchanged) return;

    const BlockEvent freed{event.time, event.thread, event.pool, resize.address, event.stack};
    if (resize.block == 0) {
        if (!resize.sampled) explainUnmatchedFree(freed);
        return;
    }
    if (const LiveEntry* const block = event.pool.live.find(resize.address);
        block != nullptr && block->id == resize.block) {
        placeHeldChildren(
            freed);  // in case the allocation after an earlier resize was not recorded
        if (outcome == ResizeOutcome::InPlace) holdChildren(freed);
        release(freed);
    }
}

// ---- Mappings ----

void BlocksByAddress::resizeMapping(const BlockEvent& event, std::uint64_t size) {
    const auto found = event.pool.containers.find(event.address);
    if (found == event.pool.containers.end()) return;
    setMappingSize(event, found->second, std::max(size, leastSizeOf(found->second, 0)));
}

void BlocksByAddress::reshapeMapping(const BlockEvent& event, Interval range, std::uint64_t size) {
    holdChildren(event);
    const LiveEntry block = event.pool.live.take(event.address);
    if (!block.used()) return;
    BlockEvent reshaped = event;
    reshaped.extent = range.end - range.begin;
    continueBlock(reshaped, block, range.begin, size, dictionary_.siteAt(block.site), 0);
}

void BlocksByAddress::forgetHandedOut(const BlockEvent& event) {
    if (const auto found = event.pool.containers.find(event.address);
        found != event.pool.containers.end())
        found->second.handedOutBytes = 0;
}

void BlocksByAddress::setMappingSize(const BlockEvent& event, Container& mapping,
                                     std::uint64_t size) {
    const LiveEntry* const found = event.pool.live.find(event.address);
    if (found == nullptr || found->size == size) return;
    const LiveEntry before = *found;
    const Time start = event.pool.firstBlockOf(before).start;
    const Index site = reenter(event, size, nesting::containerOf(event.pool, event.address)).site;
    addResizeToWindow(event, before, size, start);
    // Only the first change of size gives it another site, which its children must name.
    if (site != before.site)
        for (const Container::Child& child : std::vector(nesting::liveChildrenOf(mapping)))
            move(event, child, &mapping);
}

// A pool that fills its arena from the start has used it up to the last block, holes and all. To
// count it so keeps the blocks within their container for those who read the stream.
void BlocksByAddress::coverChild(const BlockEvent& cause, Container& container, Interval child,
                                 std::uint64_t more) {
    constexpr std::uint64_t kWidestGap = 64 << 10;
    Pool& pool = *container.pool;
    if (!pool.isSystem || !pool.isMmap) return;
    for (Container* next = &container; next != nullptr;) {
        Container& mapping = *std::exchange(next, nullptr);
        const std::uint64_t end = mapping.range().end;
        if (child.overlaps(
                {mapping.address, mapping.address + mapping.handedOutBytes + kWidestGap}))
            mapping.handedOutBytes = std::max(mapping.handedOutBytes, child.end - mapping.address);
        const std::uint64_t least = leastSizeOf(mapping, std::exchange(more, 0));
        if (const LiveEntry* const block = pool.live.find(mapping.address);
            block != nullptr && block->size < least)
            setMappingSize({cause.time, cause.thread, pool, mapping.address, 0, mapping.size},
                           mapping, least);
        if (const auto after = pool.containers.find(end);
            child.end > end && after != pool.containers.end())
            next = &after->second;
    }
}

// ---- Blocks inside other blocks ----

const LiveEntry& BlocksByAddress::enterAmongOthers(const BlockEvent& event, std::uint64_t size,
                                                   SiteKey site) {
    Pool& pool = event.pool;
    nesting::forgetOrphan(pool, event.address);
    // Nothing may come between a continuation and the free before it.
    const bool mayEnclose = !dictionary_.traitsAt(site.traits).counting.continues;
    const std::uint64_t extent = std::max(size, event.extent);
    const auto [container, enclosed] = search_.placeNew(pool, event.address, extent, mayEnclose);
    std::uint64_t enclosedBytes = 0;
    for (const auto& [childPool, address] : enclosed)
        enclosedBytes += childPool->live.find(address)->size;
    size = std::min(extent, std::max(size, enclosedBytes));
    if (search_.takeShortfall()) [[unlikely]]
        stream_.timeline().notices.push_back(
            {event.time,
             "too many blocks of different pools overlap or lie among one another to compare them "
             "all, so some bytes may count twice"});
    if (container != nullptr) {
        if (mayEnclose)
            coverChild(
                event, *container, Interval::ofBlock(event.address, size),
                nesting::bytesIn(*container, event.address, size - std::min(size, enclosedBytes)));
        site.container = container->site;
        if ((!pool.hasHadBlock || size < container->size) &&
            std::ranges::count(pool.sources, container->pool) == 0)
            pool.sources.push_back(container->pool);
        pools_.noteParent(pool, *container->pool);
        if (container->address == event.address && container->size == size)
            if (const LiveEntry* const twin = container->pool->live.find(event.address);
                twin != nullptr && event.thread.uncountAllocation(twin->id))
                container->countsInZones = false;
    } else {
        // A small one is taken to lie in a block that sampling left out, and has estimated.
        for (const Pool* const parent : pool.parents)
            if (size < parent->smallestExactBytes)
                site.container = siteOf({.pool = parent->definition.id});
    }
    const Index index = siteOf(site);

    // These move first, or the total would for a moment have their bytes twice.
    if (!enclosed.empty()) {
        Container& own = nesting::makeContainer(
            pool, {.address = event.address, .id = UINT64_MAX, .size = extent, .site = index});
        for (const Container::Child& child : enclosed) move(event, child, &own);
    }
    const LiveEntry& block = enterAt(event, size, index, event.thread.index, container);
    if (container != nullptr) moveIn(event, block, *container, false);
    if (!enclosed.empty()) nesting::passHeightOn(nesting::makeContainer(pool, block));
    return block;
}

void BlocksByAddress::moveIn(const BlockEvent& event, const LiveEntry& block, Container& container,
                             bool wasOutermost) {
    Pool& pool = event.pool;
    const std::uint64_t more = nesting::moveIn(pool, container, block, wasOutermost);
    if (more != 0 && !pool.tellsItsReserve)
        pools_.setReserved(event.time, pool, pool.reservedBytes + more);
}

void BlocksByAddress::move(const BlockEvent& cause, const Container::Child& child,
                           Container* container) {
    Pool& pool = *child.pool;
    const std::uint64_t size = pool.live.find(child.address)->size;
    if (container != nullptr && !nesting::isChild(child, *container))
        coverChild(cause, *container, Interval::ofBlock(child.address, size),
                   nesting::bytesIn(*container, child.address, size));
    const LiveEntry& block =
        reenter({cause.time, cause.thread, pool, child.address, 0}, size, container);
    search_.payForMove();
    source_.reportProgress();

    if (!pool.containers.contains(block.address)) return;
    Container& own = nesting::makeContainer(pool, block);
    nesting::passHeightOn(own);
    for (const Container::Child& inner : std::vector(nesting::liveChildrenOf(own)))
        move(cause, inner, &own);
}

const LiveEntry& BlocksByAddress::reenter(const BlockEvent& event, std::uint64_t size,
                                          Container* container) {
    Pool& pool = event.pool;
    const LiveEntry before = pool.live.take(event.address);
    const FirstBlock first = pool.firstBlockOf(before);
    SiteKey site = dictionary_.siteAt(before.site);
    const Placement* const placement = pool.placements.find(event.address);
    const bool wasOutermost =
        site.container == 0 || (placement != nullptr && placement->wasOutermost);
    leave(event, pool, before, 0);

    // A continuation takes back a free, and the total has one only if the block was ever part of
    // it.
    Traits traits = dictionary_.traitsAt(site.traits);
    traits.counting = {.weight = traits.counting.weight,
                       .continues = container != nullptr || wasOutermost};
    site.traits = dictionary_.traits(traits);
    site.container = container != nullptr ? container->site : 0;
    const LiveEntry& block = enterAt(event, size, siteOf(site), before.thread(), container);
    noteContinuation(pool, before.id, block, first);
    if (container != nullptr) moveIn(event, block, *container, wasOutermost);
    return block;
}

void BlocksByAddress::freeChild(const BlockEvent& event, const Container::Child& child) {
    end(event, *child.pool, child.pool->live.take(child.address));
    nesting::rememberOrphan(*child.pool, child.address);
    source_.reportProgress();
}

// An arena may be given back with blocks still in it; they end with it.
ContainerNode BlocksByAddress::closeContainer(const BlockEvent& event, Pool& pool,
                                              std::uint64_t address) {
    const auto found = pool.containers.find(address);
    if (found == pool.containers.end()) return {};
    Container& container = found->second;
    container.onlyPins = container.liveChildren != 0 && nesting::onlyPins(container);
    // Blocks that outlive a child move here, and get their turn in the next round.
    for (bool hasEnded = true; hasEnded && container.liveChildren != 0;) {
        hasEnded = false;
        for (const Container::Child& child : std::vector(container.children)) {
            if (!nesting::isChild(child, container) || child.pool->handsOutOffsets ||
                nesting::outlives(child, container))
                continue;
            freeChild(event, child);
            hasEnded = true;
        }
    }
    return nesting::takeContainer(pool, address);
}

void BlocksByAddress::moveOrFreeChildren(const BlockEvent& event, const Container& gone,
                                         bool mayStay) {
    for (const auto& [childPool, reserves] : gone.childPools)
        if (reserves && !childPool->tellsItsReserve)
            pools_.setReserved(event.time, *childPool, childPool->reservedBytes - gone.size);
    for (const Container::Child& child : gone.children) {
        if (!nesting::isChild(child, gone)) continue;
        // Which container an offset lies in was a guess, so it lives on if another has room.
        Container* const next =
            mayStay || child.pool->handsOutOffsets ? search_.placeIn(*gone.pool, child) : nullptr;
        // What remains of a block that was cut or resized is as old as that block.
        if (next != nullptr && next->pool == gone.pool)
            next->firstId = std::min(next->firstId, gone.firstId);
        if (next != nullptr)
            move(event, child, next);
        else if (nesting::outlives(child, gone))
            move(event, child, search_.placeAnywhere(child));
        else
            freeChild(event, child);
    }
}

void BlocksByAddress::holdChildren(const BlockEvent& event) {
    if (ContainerNode node = nesting::takeContainer(event.pool, event.address))
        held_.push_back({event.thread.id, &event.pool, std::move(node)});
}

void BlocksByAddress::placeHeldChildren(const BlockEvent& event) {
    for (;;) {
        const auto held = std::ranges::find_if(held_, [&](const Held& each) {
            return each.thread == event.thread.id && each.pool == &event.pool;
        });
        if (held == held_.end()) return;
        const ContainerNode node = std::move(held->container);
        held_.erase(held);
        moveOrFreeChildren(event, node.mapped(), true);
    }
}

// ---- Questions and upkeep ----

const LiveEntry* BlocksByAddress::blockAround(Pool& pool, std::uint64_t address) {
    if (const LiveEntry* const block = pool.live.find(address)) return block;
    if (!pool.extents) {
        const EventSource::Busy busy(source_);
        pool.extents.emplace();
        pool.live.forEach(
            [&](const LiveEntry& block) { pool.extents->emplace(block.address, block.size); });
    }
    auto around = pool.extents->upper_bound(address);
    if (around == pool.extents->begin()) return nullptr;
    const auto [start, size] = *--around;
    return address - start < size ? pool.live.find(start) : nullptr;
}

void BlocksByAddress::reportAnomaly(AnomalyKind kind, const BlockEvent& event, Index earlierStack) {
    stream_.addAnomaly({kind, event.time, event.pool.definition.id, event.address,
                        dictionary_.stackId(event.stack), dictionary_.stackId(earlierStack)});
}

std::size_t BlocksByAddress::size() const {
    std::size_t blocks = 0;
    for (const Pool& pool : pools_) blocks += pool.live.size();
    return blocks;
}

void BlocksByAddress::markInUse() {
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

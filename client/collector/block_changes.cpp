// What can happen to live blocks, other than a plain free.
#include <algorithm>

#include "client/collector/live_set.hpp"
#include "client/collector/nesting.hpp"

namespace tidemark::client {

using namespace protocol;

void LiveSet::releaseAll(const BlockEvent& event) {
    const LongWork work(region_);
    std::vector<std::pair<BlockId, std::uint64_t>> blocks;
    blocks.reserve(event.pool.live.size());
    event.pool.live.forEach(
        [&](const LiveEntry& block) { blocks.emplace_back(block.id, block.address); });
    std::ranges::sort(blocks);
    for (const auto& [id, address] : blocks)
        releaseIfLive({event.time, event.thread, event.pool, address, event.stack});
}

void LiveSet::noteContinuation(Pool& pool, BlockId before, const LiveEntry& block,
                               FirstBlock first) {
    block.threadAndFlag |= LiveEntry::kContainerFlag;
    pool.firstBlocks.emplace(block.id, first);
    for (Resize& resize : resizes_)
        if (resize.block == before) resize.block = block.id;
}

void LiveSet::carryOn(const BlockEvent& event, const LiveEntry& block, std::uint64_t address,
                      std::uint64_t size, SiteKey site, Index label) {
    const FirstBlock first = event.pool.firstBlockOf(block);
    const ContainerNode gone = nesting::takeContainer(event.pool, block.address);
    leave(event, event.pool, block, label);
    Traits traits = dictionary_.traitsAt(site.traits);
    traits.counting = {.weight = traits.counting.weight, .continues = true};
    site.traits = dictionary_.traits(traits);
    noteContinuation(event.pool, block.id,
                     enter({event.time, event.thread, event.pool, address, site.stack}, size, site),
                     first);
    if (gone) evict(event, gone.mapped(), true);
    if (size == block.size) return;
    if (!gone || gone.mapped().countsInZones) event.thread.countFree(block.size - size);
    addToWindow(
        {event.time, first.start, block.address, block.size - size, 0, 0, block.site, label},
        event.pool);
}

void LiveSet::shorten(const BlockEvent& event, std::uint64_t address, std::uint64_t size,
                      Index label) {
    const LiveEntry block = event.pool.live.take(event.address);
    if (!block.used()) return;
    if (event.pool.live.find(address) != nullptr) return end(event, event.pool, block, label);
    carryOn(event, block, address, std::min(size, block.size), dictionary_.siteAt(block.site),
            label);
}

void LiveSet::setOwner(const BlockEvent& event, Index owner) {
    const LiveEntry* const found = blockAround(event.pool, event.address);
    if (found == nullptr) return;
    SiteKey site = dictionary_.siteAt(found->site);
    const auto container = event.pool.containers.find(found->address);
    if (std::exchange(site.owner, owner) == owner ||
        (container != event.pool.containers.end() && container->second.liveTenants != 0))
        return;
    const LiveEntry block = event.pool.live.take(found->address);
    carryOn(event, block, block.address, block.size, site, 0);
}

void LiveSet::beginResize(const BlockEvent& event, bool sampled) {
    // A thread that jumps out of the call leaves its entry behind.
    if (resizes_.size() == kMaxRings) resizes_.erase(resizes_.begin());
    const LiveEntry* const block = event.pool.live.find(event.address);
    resizes_.push_back(
        {event.thread.id, &event.pool, event.address, block != nullptr ? block->id : 0, sampled});
}

void LiveSet::endResize(const BlockEvent& event, ResizeOutcome outcome) {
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
        resettle(freed);  // in case the allocation after an earlier resize was not recorded
        if (outcome == ResizeOutcome::InPlace) holdTenants(freed);
        release(freed);
    }
}

}  // namespace tidemark::client

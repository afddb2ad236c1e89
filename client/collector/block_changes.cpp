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
    for (const auto& [id, address] : blocks) end(event, event.pool, event.pool.live.take(address));
}

void LiveSet::carryOn(const BlockEvent& event, const LiveEntry& block, std::uint64_t address,
                      std::uint64_t size, SiteKey site, Index label) {
    const Time start = event.pool.firstStartOf(block);
    const bool countsInZones = leave(event, event.pool, block, label);
    Traits traits = dictionary_.traitsAt(site.traits);
    traits.counting = {.weight = traits.counting.weight, .continues = true};
    site.traits = dictionary_.traits(traits);
    const BlockId id =
        enter({event.time, event.thread, event.pool, address, site.stack}, size, site).id;
    event.pool.firstStarts.emplace(id, start);
    if (size == block.size) return;
    if (countsInZones) event.thread.countFree(block.size - size);
    addToWindow({event.time, start, block.address, block.size - size, 0, 0, block.site, label},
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

void LiveSet::holdTenants(const BlockEvent& event) {
    if (ContainerNode node = event.pool.containers.extract(event.address))
        held_.push_back({event.thread.id, &event.pool, std::move(node)});
}

void LiveSet::resettle(const BlockEvent& event) {
    for (;;) {
        const auto held = std::ranges::find_if(held_, [&](const Held& each) {
            return each.thread == event.thread.id && each.pool == &event.pool;
        });
        if (held == held_.end()) return;
        const ContainerNode node = std::move(held->container);
        held_.erase(held);
        evict(event, node.mapped(), true);
    }
}

void LiveSet::evict(const BlockEvent& event, const Container& container, bool mayStay) {
    for (Pool* const reserver : container.reservers)
        if (!reserver->tellsItsReserve)
            setReserved(event.time, *reserver, reserver->reservedBytes - container.size);
    for (const Container::Tenant& tenant : container.tenants) {
        if (!nesting::isTenant(tenant, container)) continue;
        Pool& pool = *tenant.pool;
        const BlockEvent moved{event.time, event.thread, pool, tenant.address, 0};
        const LiveEntry block = pool.live.take(tenant.address);
        // Which container an offset lies in was a guess, so it lives on if another has room.
        if ((mayStay || pool.handsOutOffsets) &&
            nesting::findContainer(pool, block.address, block.size) != nullptr) {
            holdTenants(moved);
            carryOn(moved, block, block.address, block.size, dictionary_.siteAt(block.site), 0);
            resettle(moved);
        } else {
            end(event, pool, block);
            nesting::rememberOrphan(pool, tenant.address);
        }
        region_.reportProgress();
    }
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

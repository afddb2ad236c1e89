// How blocks enter and leave the blocks of other pools. A site names the site of its container, so
// a block that moves to another container ends, and continues as a new block.
#include <algorithm>

#include "client/collector/live_set.hpp"
#include "client/collector/nesting.hpp"

namespace tidemark::client {

using namespace protocol;

const LiveEntry& LiveSet::enterAmongOthers(const BlockEvent& event, std::uint64_t size,
                                           SiteKey site) {
    Pool& pool = event.pool;
    nesting::forgetOrphan(pool, event.address);
    // Nothing may come between a continuation and the free before it.
    const bool mayEnclose = !dictionary_.traitsAt(site.traits).counting.continues;
    const auto [container, enclosed] = search_.placeNew(pool, event.address, size, mayEnclose);
    if (search_.takeShortfall()) [[unlikely]]
        stream_.timeline().notices.push_back(
            {event.time,
             "too many blocks of different pools overlap or lie among one another to compare them "
             "all, so some bytes may count twice"});
    if (container != nullptr) {
        site.container = container->site;
        if ((!pool.hasHadBlock || size < container->size) &&
            std::ranges::count(pool.sources, container->pool) == 0)
            pool.sources.push_back(container->pool);
        noteParent(pool, *container->pool);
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
            pool, {.address = event.address, .id = UINT64_MAX, .size = size, .site = index});
        for (const Container::Tenant& tenant : enclosed) move(event, tenant, &own);
    }
    const LiveEntry& block = enterAt(event, size, index, event.thread.index, container);
    if (container != nullptr) moveIn(event, block, *container, false);
    if (!enclosed.empty()) nesting::passHeightOn(nesting::makeContainer(pool, block));
    return block;
}

void LiveSet::noteParent(Pool& pool, Pool& parent) {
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

void LiveSet::moveIn(const BlockEvent& event, const LiveEntry& block, Container& container,
                     bool wasOutermost) {
    Pool& pool = event.pool;
    const std::uint64_t more = nesting::moveIn(pool, container, block, wasOutermost);
    if (more != 0 && !pool.tellsItsReserve)
        setReserved(event.time, pool, pool.reservedBytes + more);
}

void LiveSet::move(const BlockEvent& cause, const Container::Tenant& tenant, Container* container) {
    Pool& pool = *tenant.pool;
    const BlockEvent event{cause.time, cause.thread, pool, tenant.address, 0};
    const LiveEntry before = pool.live.take(tenant.address);
    const FirstBlock first = pool.firstBlockOf(before);
    SiteKey site = dictionary_.siteAt(before.site);
    const Placement* const placement = pool.placements.find(tenant.address);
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
    const LiveEntry& block = enterAt(event, before.size, siteOf(site), before.thread(), container);
    noteContinuation(pool, before.id, block, first);
    if (container != nullptr) moveIn(event, block, *container, wasOutermost);
    search_.payForMove();
    region_.reportProgress();

    if (!pool.containers.contains(block.address)) return;
    Container& own = nesting::makeContainer(pool, block);
    nesting::passHeightOn(own);
    for (const Container::Tenant& inner : std::vector(nesting::liveTenantsOf(own)))
        move(cause, inner, &own);
}

void LiveSet::endTenant(const BlockEvent& event, const Container::Tenant& tenant) {
    end(event, *tenant.pool, tenant.pool->live.take(tenant.address));
    nesting::rememberOrphan(*tenant.pool, tenant.address);
    region_.reportProgress();
}

// An arena may be given back with blocks still in it; they end with it.
ContainerNode LiveSet::closeContainer(const BlockEvent& event, Pool& pool, std::uint64_t address) {
    const auto found = pool.containers.find(address);
    if (found == pool.containers.end()) return {};
    Container& container = found->second;
    container.onlyPins = container.liveTenants != 0 && nesting::onlyPins(container);
    // Blocks that outlive a tenant move here, and get their turn in the next round.
    for (bool hasEnded = true; hasEnded && container.liveTenants != 0;) {
        hasEnded = false;
        for (const Container::Tenant& tenant : std::vector(container.tenants)) {
            if (!nesting::isTenant(tenant, container) || tenant.pool->handsOutOffsets ||
                nesting::outlives(tenant, container))
                continue;
            endTenant(event, tenant);
            hasEnded = true;
        }
    }
    return nesting::takeContainer(pool, address);
}

void LiveSet::evict(const BlockEvent& event, const Container& gone, bool mayStay) {
    for (const auto& [guest, reserves] : gone.guests)
        if (reserves && !guest->tellsItsReserve)
            setReserved(event.time, *guest, guest->reservedBytes - gone.size);
    for (const Container::Tenant& tenant : gone.tenants) {
        if (!nesting::isTenant(tenant, gone)) continue;
        // Which container an offset lies in was a guess, so it lives on if another has room.
        Container* const next =
            mayStay || tenant.pool->handsOutOffsets ? search_.placeIn(*gone.pool, tenant) : nullptr;
        // What remains of a block that was cut or resized is as old as that block.
        if (next != nullptr && next->pool == gone.pool)
            next->firstId = std::min(next->firstId, gone.firstId);
        if (next != nullptr)
            move(event, tenant, next);
        else if (nesting::outlives(tenant, gone))
            move(event, tenant, search_.placeAnywhere(tenant));
        else
            endTenant(event, tenant);
    }
}

void LiveSet::holdTenants(const BlockEvent& event) {
    if (ContainerNode node = nesting::takeContainer(event.pool, event.address))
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

}  // namespace tidemark::client

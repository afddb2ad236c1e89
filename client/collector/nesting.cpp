#include "client/collector/nesting.hpp"

#include <algorithm>

namespace tidemark::client::nesting {
namespace {

// Keeping blocks in order of address is slow, and most of a general allocator's are small. A
// smaller one can still hold a block that starts where it does.
constexpr std::uint64_t kMinContainerBytes = 256;
constexpr std::size_t kMaxOrphans = 65536;

bool encloses(std::uint64_t outer, std::uint64_t outerSize, std::uint64_t address,
              std::uint64_t size) {
    return address >= outer && address - outer < outerSize && size <= outerSize - (address - outer);
}

bool hasRoom(const Container& container, std::uint64_t size) {
    return size <= container.size - container.usedBytes;
}

Container& makeContainer(Pool& parent, const LiveEntry& block) {
    block.threadAndFlag |= LiveEntry::kContainerFlag;
    return parent.containers
        .try_emplace(block.address, Container{block.address, block.size, block.site})
        .first->second;
}

void becomeParent(Pool& parent, std::uint64_t containerBytes) {
    const std::uint64_t minBytes =
        std::max(std::min(kMinContainerBytes, containerBytes), parent.smallestExactBytes);
    if (parent.isParent && parent.minContainerBytes <= minBytes) return;
    parent.isParent = true;
    parent.offersAllBlocks = false;
    parent.minContainerBytes = minBytes;
}

// Visits the adjacent containers from `first` on, up to the one that holds `end`. Returns whether
// they reach that far.
template <class Visit>
bool walkTo(Pool& parent, std::uint64_t first, std::uint64_t end, Visit visit) {
    for (auto next = parent.containers.find(first);
         next != parent.containers.end() && next->first == first; ++next) {
        visit(next->second);
        if (end - first <= next->second.size) return true;
        first += next->second.size;
    }
    return false;
}

Container* findAround(Pool& parent, std::uint64_t address, std::uint64_t size) {
    auto around = parent.containers.upper_bound(address);
    if (around == parent.containers.begin()) return nullptr;
    auto& [start, container] = *--around;
    if (address - start >= container.size) return nullptr;
    const std::uint64_t inside = std::min(size, container.size - (address - start));
    const bool fits = inside == size || walkTo(parent, start, address + size, [](Container&) {});
    return fits && hasRoom(container, inside) ? &container : nullptr;
}

bool mayHold(const Pool& candidate, const Pool& pool) {
    return !pool.standsAlone && !candidate.handsOutOffsets && !isAncestorOrSelf(pool, candidate) &&
           (!pool.declared || pool.definition.device == candidate.definition.device);
}

}  // namespace

bool isAncestorOrSelf(const Pool& candidate, const Pool& pool) {
    for (const Pool* above = &pool; above != nullptr; above = above->parent)
        if (above == &candidate) return true;
    return false;
}

void settleParent(Pool& pool, std::deque<Pool>& pools, std::uint64_t address, std::uint64_t size) {
    Pool* const declaredParent = pool.parent;
    LiveEntry innermost{.size = ~std::uint64_t{0}};
    for (Pool& candidate : pools) {
        if (declaredParent != nullptr ? &candidate != declaredParent : !mayHold(candidate, pool))
            continue;
        const auto consider = [&](const LiveEntry& block) {
            if (block.size < candidate.smallestExactBytes) return;
            if (!encloses(block.address, block.size, address, size)) return;
            if (std::pair(block.size, innermost.id) >= std::pair(innermost.size, block.id)) return;
            innermost = block;
            pool.parent = &candidate;
        };
        candidate.live.forEach(consider);
    }
    if (pool.parent == nullptr) return;
    becomeParent(*pool.parent, innermost.size);
    pool.definition.parent = pool.parent->definition.id;
    if (pool.declared) return;
    pool.definition.kind = pool.parent->definition.kind;
    pool.definition.device = pool.parent->definition.device;
}

void offer(Pool& parent, const LiveEntry& block) {
    if (parent.offersAllBlocks && block.size >= parent.minContainerBytes)
        makeContainer(parent, block);
}

Container* findContainer(Pool& pool, std::uint64_t address, std::uint64_t size) {
    Pool& parent = *pool.parent;
    if (Container* const around = findAround(parent, address, size)) return around;
    if (const LiveEntry* const twin = parent.live.find(address);
        twin != nullptr && twin->size >= parent.smallestExactBytes)
        if (Container& container = makeContainer(parent, *twin); hasRoom(container, size))
            return &container;
    if (!std::exchange(parent.offersAllBlocks, true)) {
        parent.live.forEach([&](const LiveEntry& block) { offer(parent, block); });
        if (Container* const around = findAround(parent, address, size)) return around;
    }
    if (pool.handsOutOffsets)
        for (auto& [start, container] : parent.containers)
            if (hasRoom(container, size)) return &container;
    return nullptr;
}

bool isTenant(const Container::Tenant& tenant, const Container& container) {
    const Placement* const placement = tenant.pool->placements.find(tenant.address);
    return placement != nullptr && placement->container == &container;
}

std::uint64_t moveIn(Pool& pool, Container& container, const LiveEntry& block) {
    std::vector<Container::Tenant>& tenants = container.tenants;
    if (tenants.size() > 4 * container.liveTenants + 64) {
        std::erase_if(tenants, [&](const auto& tenant) { return !isTenant(tenant, container); });
        std::ranges::sort(
            tenants, {}, [](const auto& tenant) { return std::pair(tenant.address, tenant.pool); });
        tenants.erase(std::unique(tenants.begin(), tenants.end()), tenants.end());
    }
    tenants.push_back({&pool, block.address});
    ++container.liveTenants;
    const std::uint64_t offset = block.address - container.address;
    const bool reachesOn = offset < container.size && block.size > container.size - offset;
    const std::uint64_t inside = reachesOn ? container.size - offset : block.size;
    container.usedBytes += inside;
    pool.placements.insert({block.address, &container, inside});

    std::uint64_t newlyReserved = 0;
    const auto reserve = [&](Container& entered) {
        if (std::ranges::find(entered.reservers, &pool) != entered.reservers.end()) return;
        entered.reservers.push_back(&pool);
        newlyReserved += entered.size;
    };
    if (reachesOn)
        walkTo(*pool.parent, container.address, block.address + block.size, reserve);
    else
        reserve(container);
    return newlyReserved;
}

void moveOut(Pool& pool, const LiveEntry& block) {
    const Placement placement = pool.placements.take(block.address);
    if (!placement.used()) return;
    --placement.container->liveTenants;
    placement.container->usedBytes -= placement.bytes;
}

void rememberOrphan(Pool& pool, std::uint64_t address) {
    if (pool.orphans.size() == kMaxOrphans) pool.orphans = {};
    pool.orphans.insert({address, true});
}

bool forgetOrphan(Pool& pool, std::uint64_t address) { return pool.orphans.take(address).used(); }

}  // namespace tidemark::client::nesting

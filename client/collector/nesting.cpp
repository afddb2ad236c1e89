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
    return parent.containers.try_emplace(block.address, Container{block.size, block.site})
        .first->second;
}

void becomeParent(Pool& parent, std::uint64_t containerBytes) {
    const std::uint64_t minBytes = std::min(kMinContainerBytes, containerBytes);
    if (parent.isParent && parent.minContainerBytes <= minBytes) return;
    parent.isParent = true;
    parent.minContainerBytes = minBytes;
    parent.live.forEach([&](const LiveEntry& block) { offer(parent, block); });
}

bool mayHold(const Pool& candidate, const Pool& pool) {
    return !candidate.handsOutOffsets && !isAncestorOrSelf(pool, candidate) &&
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
    if (block.size >= parent.minContainerBytes) makeContainer(parent, block);
}

Container* findContainer(Pool& pool, std::uint64_t address, std::uint64_t size) {
    Pool& parent = *pool.parent;
    if (auto around = parent.containers.upper_bound(address); around != parent.containers.begin()) {
        auto& [start, container] = *--around;
        if (encloses(start, container.size, address, size) && hasRoom(container, size))
            return &container;
    }
    if (const LiveEntry* const twin = parent.live.find(address))
        if (Container& container = makeContainer(parent, *twin); hasRoom(container, size))
            return &container;
    if (pool.handsOutOffsets)
        for (auto& [start, container] : parent.containers)
            if (hasRoom(container, size)) return &container;
    return nullptr;
}

bool isTenant(const Container::Tenant& tenant, const Container& container) {
    const Placement* const placement = tenant.pool->placements.find(tenant.address);
    return placement != nullptr && placement->container == &container;
}

bool moveIn(Pool& pool, Container& container, const LiveEntry& block) {
    std::vector<Container::Tenant>& tenants = container.tenants;
    if (tenants.size() > 4 * container.liveTenants + 64) {
        std::erase_if(tenants, [&](const auto& tenant) { return !isTenant(tenant, container); });
        std::ranges::sort(
            tenants, {}, [](const auto& tenant) { return std::pair(tenant.address, tenant.pool); });
        tenants.erase(std::unique(tenants.begin(), tenants.end()), tenants.end());
    }
    tenants.push_back({&pool, block.address});
    ++container.liveTenants;
    container.usedBytes += block.size;
    pool.placements.insert({block.address, &container});

    if (std::ranges::find(container.reservers, &pool) != container.reservers.end()) return false;
    container.reservers.push_back(&pool);
    pool.reservedBytes += container.size;
    return true;
}

void moveOut(Pool& pool, const LiveEntry& block) {
    Container* const container = pool.placements.take(block.address).container;
    if (container == nullptr) return;
    --container->liveTenants;
    container->usedBytes -= block.size;
}

void rememberOrphan(Pool& pool, std::uint64_t address) {
    if (pool.orphans.size() == kMaxOrphans) pool.orphans = {};
    pool.orphans.insert({address, true});
}

bool forgetOrphan(Pool& pool, std::uint64_t address) { return pool.orphans.take(address).used(); }

}  // namespace tidemark::client::nesting

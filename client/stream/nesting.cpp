#include "client/stream/nesting.hpp"

#include <algorithm>

namespace tidemark::client::nesting {
namespace {

// Keeping blocks in order of address is slow, and most of a general allocator's are small. So a
// pool offers its small blocks only until it has offered this many.
constexpr std::uint64_t kOffersOfAnySize = 65536;
constexpr std::size_t kMaxOrphans = 65536;

Container* outerOf(const Container& container) {
    return container.isGone ? nullptr : containerOf(*container.pool, container.address);
}

void setMinContainerBytes(Pool& pool) {
    pool.minContainerBytes = std::max(pool.offers > kOffersOfAnySize ? pool.smallestArenaBytes : 1,
                                      pool.smallestExactBytes);
}

// A pool that has small arenas must go on offering blocks of their size.
void noteArena(const Container& arena) {
    Pool& pool = *arena.pool;
    if (arena.size >= pool.smallestArenaBytes) return;
    pool.smallestArenaBytes = arena.size;
    if (arena.size < pool.minContainerBytes) pool.offersAllBlocks = false;
}

Container::ChildPool* childPoolOf(Container& container, const Pool& pool) {
    const auto childPool =
        std::ranges::find(container.childPools, &pool, &Container::ChildPool::pool);
    return childPool != container.childPools.end() ? &*childPool : nullptr;
}

bool isReservedFurtherOut(const Container& container, const Pool& pool) {
    for (Container* outer = outerOf(container); outer != nullptr; outer = outerOf(*outer))
        if (const Container::ChildPool* const childPool = childPoolOf(*outer, pool);
            childPool != nullptr && childPool->reserves)
            return true;
    return false;
}

// A block that was there before its container was not carved from it.
bool isOlder(const Pool& pool, const LiveEntry& block, const Container& container) {
    return !pool.handsOutOffsets && pool.firstBlockOf(block).id < container.firstId;
}

// Returns the bytes that the pool reserves by that.
std::uint64_t admit(Pool& pool, Container& container, bool reserves) {
    Container::ChildPool* childPool = childPoolOf(container, pool);
    if (childPool == nullptr)
        childPool = &container.childPools.emplace_back(Container::ChildPool{&pool});
    if (!reserves || childPool->reserves || isReservedFurtherOut(container, pool)) return 0;
    childPool->reserves = true;
    return container.size;
}

// Visits the adjacent containers after `first`, up to the one that reaches `end`. Returns the end
// of the last.
template <class Visit>
std::uint64_t walkTo(const Container& first, std::uint64_t end, Visit visit) {
    std::map<std::uint64_t, Container>& containers = first.pool->containers;
    std::uint64_t reached = first.address + first.size;
    if (reached >= end) return reached;
    for (auto next = containers.upper_bound(first.address);
         reached < end && next != containers.end() && next->first == reached; ++next) {
        visit(next->second);
        reached += next->second.size;
    }
    return reached;
}

}  // namespace

bool isAncestorOrSelf(const Pool& candidate, const Pool& pool) {
    for (const Pool* above = &pool; above != nullptr; above = above->parent)
        if (above == &candidate) return true;
    return false;
}

Container& makeContainer(Pool& pool, const LiveEntry& block) {
    block.threadAndFlag |= LiveEntry::kContainerFlag;
    Container& container =
        pool.containers.try_emplace(block.address, Container{&pool, block.address, block.size})
            .first->second;
    container.site = block.site;
    container.firstId = std::min(container.firstId, pool.firstBlockOf(block).id);
    return container;
}

void offer(Pool& pool, const LiveEntry& block) {
    if (block.size < pool.minContainerBytes) return;
    makeContainer(pool, block);
    ++pool.offers;
    setMinContainerBytes(pool);
}

void offerAllBlocks(Pool& pool) {
    pool.offersAllBlocks = true;
    pool.offers += pool.live.size();
    setMinContainerBytes(pool);
    pool.live.forEach([&](const LiveEntry& block) {
        if (block.size >= pool.minContainerBytes) makeContainer(pool, block);
    });
}

ContainerNode takeContainer(Pool& pool, std::uint64_t address) {
    ContainerNode node = pool.containers.extract(address);
    if (node) node.mapped().isGone = true;
    return node;
}

Container* containerOf(const Pool& pool, std::uint64_t address) {
    const Placement* const placement = pool.placements.find(address);
    return placement != nullptr ? placement->container : nullptr;
}

unsigned depthInside(const Container& container) {
    unsigned depth = 0;
    for (const Container* next = &container; next != nullptr; next = outerOf(*next), ++depth)
        if (next->isGone) return 0;
    return depth;
}

std::uint64_t reachFrom(const Container& first, std::uint64_t end) {
    return walkTo(first, end, [](const Container&) {});
}

std::uint64_t bytesIn(const Container& container, std::uint64_t address, std::uint64_t size) {
    const std::uint64_t offset = address - container.address;
    const bool reachesOn = offset < container.size && size > container.size - offset &&
                           reachFrom(container, address + size) >= address + size;
    return reachesOn ? container.size - offset : size;
}

std::uint64_t moveIn(Pool& pool, Container& container, const LiveEntry& block, bool wasOutermost) {
    if (container.children.size() > 4 * container.liveChildren + 64) liveChildrenOf(container);
    container.children.push_back({&pool, block.address});
    ++container.liveChildren;
    const std::uint64_t inside = bytesIn(container, block.address, block.size);
    container.usedBytes += inside;
    pool.placements.insert({block.address, &container, inside, wasOutermost});
    if (block.size < container.size) noteArena(container);
    if (container.height == 0) {
        container.height = 1;
        passHeightOn(container);
    }

    const bool reserves = !isOlder(pool, block, container);
    std::uint64_t newlyReserved = admit(pool, container, reserves);
    if (inside != block.size)
        walkTo(container, block.address + block.size,
               [&](Container& next) { newlyReserved += admit(pool, next, reserves); });
    return newlyReserved;
}

void moveOut(Pool& pool, const LiveEntry& block) {
    const Placement placement = pool.placements.take(block.address);
    if (!placement.used()) return;
    --placement.container->liveChildren;
    placement.container->usedBytes -= placement.bytes;
}

void passHeightOn(const Container& container) {
    unsigned height = container.height;
    for (Container* outer = outerOf(container); outer != nullptr && outer->height <= height;
         outer = outerOf(*outer))
        outer->height = ++height;
}

bool isChild(const Container::Child& child, const Container& container) {
    return containerOf(*child.pool, child.address) == &container;
}

const std::vector<Container::Child>& liveChildrenOf(Container& container) {
    std::vector<Container::Child>& children = container.children;
    std::erase_if(children, [&](const auto& child) { return !isChild(child, container); });
    std::ranges::sort(children, {}, [](const auto& child) {
        return std::pair(child.address, child.pool->definition.id);
    });
    children.erase(std::unique(children.begin(), children.end()), children.end());
    return children;
}

// A driver maps the pinned memory that it hands out, so a pinned block in a mapping may own it.
bool onlyPins(const Container& container) {
    const protocol::PoolDef& pool = container.pool->definition;
    if (pool.kind != protocol::PoolKind::Pinned) return false;
    const Container* const outer = outerOf(container);
    return pool.name == "cuda:registered" ||
           (outer != nullptr && !outer->pool->isMmap &&
            outer->pool->definition.kind == protocol::PoolKind::Host);
}

bool outlives(const Container::Child& child, const Container& container) {
    const Pool& pool = *child.pool;
    const LiveEntry& block = *pool.live.find(child.address);
    const bool wasHandedOn = block.size == container.size && !container.pool->isSystem &&
                             container.pool != pool.declaredParent &&
                             std::ranges::count(pool.sources, container.pool) == 0;
    return container.onlyPins || pool.isSystem || wasHandedOn || isOlder(pool, block, container);
}

void rememberOrphan(Pool& pool, std::uint64_t address) {
    if (pool.orphans.size() == kMaxOrphans) pool.orphans = {};
    if (pool.orphans.find(address) == nullptr) pool.orphans.insert({address, true});
}

bool forgetOrphan(Pool& pool, std::uint64_t address) { return pool.orphans.take(address).used(); }

}  // namespace tidemark::client::nesting

#include "client/stream/container_search.hpp"

#include <algorithm>

#include "client/stream/nesting.hpp"

namespace tidemark::client {

struct ContainerSearch::Query {
    Pool& pool;
    std::uint64_t address;
    std::uint64_t size;
    bool isNew = true;
    unsigned height = 0;  // how many levels of blocks lie in it

    Interval range() const { return Interval::ofBlock(address, size); }
    bool fitsIn(const Container& container, std::uint64_t roomMade = 0) const {
        return nesting::bytesIn(container, address, size) <=
               container.size - container.usedBytes + roomMade;
    }
};

namespace {

// The unit of search credit is one look at a pool's bounds.
constexpr std::int64_t kSearchCreditPerBlock = 512;
constexpr std::int64_t kLookUpCost = 16;
constexpr std::int64_t kMoveCreditPerBlock = 16;
constexpr int kMostOwnersLookedUp = 64;

bool hasRealAddresses(const Pool& pool) {
    for (const Pool* above = &pool; above != nullptr; above = above->declaredParent)
        if (above->handsOutOffsets) return false;
    return true;
}

bool looksInOtherPools(const Pool& pool) { return !pool.standsAlone && hasRealAddresses(pool); }

// malloc takes its memory from the system, and the system maps nothing into malloc's blocks. So
// malloc's many blocks are compared only with the few mappings.
bool looksOnlyInMappings(const Pool& pool) { return pool.isSystem && pool.isMalloc; }

bool mayOverlap(const Pool& pool, const Pool& other, bool isNew) {
    if (&pool == &other || other.handsOutOffsets) return false;
    if (!pool.isSystem) return true;
    return pool.isMalloc ? other.isSystem || !isNew : !other.isSystem;
}

// A pool that is not declared gets its device from the container of its first block.
bool sharesAddresses(const Pool& pool, const Pool& other, bool isNew) {
    return mayOverlap(pool, other, isNew) && hasRealAddresses(other) &&
           (pool.definition.device == other.definition.device || !pool.isSettled());
}

// Whether a search that starts in other pools could miss a block of `other`.
bool hasOutermostBlocks(const Pool& other, const Pool& pool) {
    return other.live.size() > other.placements.size() ||
           (other.declaredParent != nullptr && !sharesAddresses(pool, *other.declaredParent, true));
}

Container* lastContainerFrom(Pool& pool, std::uint64_t address) {
    const auto after = pool.containers.upper_bound(address);
    return after == pool.containers.begin() ? nullptr : &std::prev(after)->second;
}

// One look-up rules out most pools whose blocks merely lie among those of another.
bool mayTouch(Pool& pool, Interval range) {
    if (!pool.offersAllBlocks) return true;
    const Container* const last = lastContainerFrom(pool, range.end - 1);
    return (last != nullptr && last->range().overlaps(range)) ||
           (pool.minContainerBytes > 1 && pool.live.find(range.begin) != nullptr);
}

// Only the parent's containers are looked at, and its block that starts at the same address.
Container* containerAround(Pool& parent, const Pool& pool, std::uint64_t address,
                           std::uint64_t size) {
    const auto holds = [](const Container* container, std::uint64_t byte) {
        return container != nullptr && byte - container->address < container->size;
    };
    Container* first = lastContainerFrom(parent, address);
    if (!holds(first, address))
        if (const LiveEntry* const twin = parent.live.find(address);
            twin != nullptr && twin->size >= std::max<std::uint64_t>(parent.smallestExactBytes, 1))
            first = &nesting::makeContainer(parent, *twin);
    if (holds(first, address)) {
        if (size <= first->size - (address - first->address)) return first;
        // A block that is exactly made up of others lies in them only if those are its pool's
        // source.
        const std::uint64_t reach = nesting::reachFrom(*first, address + size);
        if (first->address == address && reach == address + size)
            return parent.isSystem || std::ranges::count(pool.parents, &parent) != 0 ? first
                                                                                     : nullptr;
        if (reach >= address + size) return first;
    }
    // A range that was rounded to whole pages may stick out of its block.
    const std::uint64_t middle = address + size / 2;
    Container* const most = lastContainerFrom(parent, middle);
    return holds(most, middle) && size <= most->size ? most : nullptr;
}

}  // namespace

void ContainerSearch::addSystemPool(Pool& pool) {
    if (std::exchange(pool.isSystem, true)) return;
    systemPools_.push_back(&pool);
    if (pool.isMmap) offerAll(pool);
}

void ContainerSearch::noteBlock(Pool& pool, std::uint64_t address, std::uint64_t size) {
    const Interval block = Interval::ofBlock(address, size);
    if (pool.bounds.encloses(block) && !pool.isMmap) return;
    pool.bounds = pool.bounds.end == 0 ? block
                                       : Interval{std::min(pool.bounds.begin, block.begin),
                                                  std::max(pool.bounds.end, block.end)};
    if (pool.gapVersion == version_) ++pool.gapVersion;
    ++version_;
}

void ContainerSearch::noteOutermost(Pool& pool, const LiveEntry& block) {
    if (!pool.isIndexed) return;
    if (index_.tryAdd(Interval::ofBlock(block.address, block.size))) {
        block.threadAndFlag |= LiveEntry::kIndexedFlag;
        ++pool.indexedBlocks;
    } else if (!std::exchange(pool.isAskedDirectly, true)) {
        askedDirectly_.push_back(&pool);
    }
}

void ContainerSearch::noteLeaving(Pool& pool, const LiveEntry& block) {
    if ((block.threadAndFlag & LiveEntry::kIndexedFlag) == 0) return;
    index_.remove(Interval::ofBlock(block.address, block.size));
    --pool.indexedBlocks;
}

void ContainerSearch::addToIndex(Pool& pool) {
    const EventSource::Busy busy(source_);
    pool.isIndexed = true;
    pool.live.forEach([&](const LiveEntry& block) {
        if (pool.placements.find(block.address) == nullptr) noteOutermost(pool, block);
    });
}

bool ContainerSearch::claim(Pool& pool, std::uint64_t address, std::uint64_t size) {
    const Interval block = Interval::ofBlock(address, size);
    if (pool.gapVersion != version_ || !pool.gap.encloses(block)) {
        const Interval gap = gapAround(pool, block);
        if (!gap.encloses(block)) return false;
        pool.gap = gap;
        pool.gapVersion = version_;
    }
    noteBlock(pool, address, size);
    return true;
}

Interval ContainerSearch::gapAround(const Pool& pool, Interval block) {
    if (!looksInOtherPools(pool)) return {nesting::kLowestAddress, UINT64_MAX};
    if (nesting::kMadeUpAddresses.overlaps(block)) return nesting::kMadeUpAddresses;
    Interval gap{nesting::kLowestAddress, UINT64_MAX};
    const auto avoid = [&](Interval taken) {
        if (taken.begin >= block.end)
            gap.end = std::min(gap.end, taken.begin);
        else
            gap.begin = std::max(gap.begin, taken.end);
    };
    avoid(nesting::kMadeUpAddresses);
    const auto avoidPool = [&](const Pool& other) {
        if (!sharesAddresses(pool, other, true)) return;
        if (!other.isSystem || !other.isMmap) return avoid(other.bounds);
        // Mappings lie all over the address space, between the parts of any heap.
        const auto after = other.containers.upper_bound(block.begin);
        if (after != other.containers.end()) avoid(after->second.range());
        if (after != other.containers.begin()) avoid(std::prev(after)->second.range());
    };
    if (looksOnlyInMappings(pool)) {
        for (const Pool* const other : systemPools_) avoidPool(*other);
        return gap;
    }
    // This only saves time, so it leaves credit for the searches.
    if (searchCredit_ < kMostSearchCredit / 2) return {};
    for (auto other = pools_.begin(); other != pools_.end() && gap.encloses(block); ++other) {
        avoidPool(*other);
        --searchCredit_;
    }
    return gap;
}

bool ContainerSearch::afford(std::int64_t cost) {
    fellShort_ = fellShort_ || searchCredit_ <= 0;
    if (searchCredit_ <= 0) return false;
    searchCredit_ -= cost;
    return true;
}

bool ContainerSearch::allowsDepth(unsigned containers) {
    fellShort_ = fellShort_ || containers >= nesting::kMaxDepth;
    return containers < nesting::kMaxDepth;
}

void ContainerSearch::offerAll(Pool& pool) {
    const EventSource::Busy busy(source_);
    nesting::offerAllBlocks(pool);
}

Container* ContainerSearch::searchPool(Pool& parent, const Query& query) {
    if (!parent.bounds.overlaps(query.range())) return nullptr;
    Container* const around = containerAround(parent, query.pool, query.address, query.size);
    const unsigned depth = around != nullptr ? nesting::depthInside(*around) : 0;
    return depth != 0 && allowsDepth(depth + query.height) ? around : nullptr;
}

Container* ContainerSearch::placeIn(Pool& parent, const Query& query) {
    Container* around = searchPool(parent, query);
    if (around == nullptr && !parent.offersAllBlocks &&
        (query.pool.handsOutOffsets || parent.bounds.overlaps(query.range()))) {
        offerAll(parent);
        around = searchPool(parent, query);
    }
    if (!query.pool.handsOutOffsets)
        return around != nullptr ? innermostIn(*around, query) : around;

    if (around != nullptr && query.fitsIn(*around)) return around;
    if (!parent.offersAllBlocks) offerAll(parent);
    for (auto& [start, container] : parent.containers) {
        if (query.size > container.size - container.usedBytes) continue;
        const unsigned depth = nesting::depthInside(container);
        if (depth != 0 && allowsDepth(depth + query.height)) return &container;
    }
    return nullptr;
}

void ContainerSearch::listNeighbors(const Query& query) {
    const Interval range = query.range();
    const auto mayHold = [&](const Pool& other) {
        return other.bounds.overlaps(range) && sharesAddresses(query.pool, other, query.isNew);
    };
    const auto consider = [&](Pool& other) {
        if (!mayHold(other) || std::ranges::count(neighbors_, &other) != 0) return;
        if (mayTouch(other, range)) neighbors_.push_back(&other);
        if (!other.isSystem) searchCredit_ -= kLookUpCost;
    };
    for (; poolsSeen_ < pools_.size(); ++poolsSeen_)
        askedDirectly_.push_back(&pools_.byId(poolsSeen_ + 1));
    if ((query.isNew && looksOnlyInMappings(query.pool)) || !afford(std::ssize(askedDirectly_))) {
        for (Pool* const other : query.pool.parents) consider(*other);
        for (Pool* const other : systemPools_) consider(*other);
        return;
    }
    std::erase_if(askedDirectly_, [&](Pool* other) {
        if (!other->isIndexed && !other->isSystem && other->declaredParent == nullptr &&
            mayHold(*other))
            addToIndex(*other);
        other->isAskedDirectly =
            !other->isIndexed ||
            other->live.size() > other->placements.size() + other->indexedBlocks;
        if (other->isAskedDirectly) consider(*other);
        return !other->isAskedDirectly;
    });
    // The index does not say whose a block is. A range around very many is taken to touch all
    // pools.
    int looksLeft = kMostOwnersLookedUp;
    index_.forEachTouching(range, [&](std::uint64_t start) {
        if (!afford(std::ssize(pools_))) return false;
        --looksLeft;
        for (Pool& other : pools_)
            if (other.isIndexed && (looksLeft == 0 || other.live.find(start) != nullptr))
                consider(other);
        return looksLeft != 0;
    });
}

Container* ContainerSearch::searchAllPools(const Query& query) {
    Pool& pool = query.pool;
    neighbors_.clear();
    if (pool.declaredParent != nullptr)
        if (Container* const found = placeIn(*pool.declaredParent, query)) return found;
    if (!looksInOtherPools(pool) || nesting::kMadeUpAddresses.overlaps(query.range()))
        return nullptr;
    for (Pool* const parent : pool.parents)
        if (parent != pool.declaredParent && sharesAddresses(pool, *parent, query.isNew))
            if (Container* const found = searchPool(*parent, query))
                return innermostIn(*found, query);

    // Any container on a device leads to the innermost one there, so a pool need not put its blocks
    // in order if another pool has one at hand.
    listNeighbors(query);
    Container* best = nullptr;
    const auto search = [&](Pool& other) {
        Container* found = searchPool(other, query);
        if (found != nullptr) found = innermostIn(*found, query);
        if (found != nullptr && (best == nullptr || found->size <= best->size)) best = found;
    };
    const auto isAnswered = [&](const Pool& other) {
        return best != nullptr && best->pool->definition.device == other.definition.device;
    };
    for (Pool* const other : neighbors_)
        if (!isAnswered(*other)) search(*other);
    for (Pool* const other : neighbors_) {
        if (isAnswered(*other) || other->offersAllBlocks || !hasOutermostBlocks(*other, pool))
            continue;
        offerAll(*other);
        search(*other);
    }
    return best;
}

Container* ContainerSearch::innermostIn(Container& outer, const Query& query) {
    for (const Container::ChildPool& childPool : outer.childPools) {
        Pool& other = *childPool.pool;
        if (!mayOverlap(query.pool, other, query.isNew) || !afford(1) ||
            other.placements.size() == 0 || !other.bounds.overlaps(query.range()))
            continue;
        searchCredit_ -= kLookUpCost;
        Container* inner = searchPool(other, query);
        if (inner == nullptr && !other.offersAllBlocks) {
            offerAll(other);
            inner = searchPool(other, query);
        }
        if (inner != nullptr && nesting::depthInside(*inner) > nesting::depthInside(outer))
            return innermostIn(*inner, query);
    }
    return &outer;
}

std::uint64_t ContainerSearch::listEnclosed(const Query& query, Container* outer,
                                            std::vector<Container::Child>& enclosed) {
    const Interval range = query.range();
    const unsigned depth = outer != nullptr ? nesting::depthInside(*outer) + 1 : 1;
    std::uint64_t room = query.size;
    std::uint64_t roomMade = 0;
    const auto isEligible = [&](const Pool& other) {
        if (!mayOverlap(query.pool, other, true) || other.standsAlone ||
            !other.bounds.overlaps(range))
            return false;
        fellShort_ = fellShort_ || moveCredit_ <= 0;
        return moveCredit_ > 0;
    };
    const auto consider = [&](Pool& other, std::uint64_t address, std::uint64_t size,
                              unsigned height) {
        --moveCredit_;
        const Placement* const placement = other.placements.find(address);
        const Container* const around = placement != nullptr ? placement->container : nullptr;
        // The new block may reach on into the containers after `outer`.
        const bool isBeside =
            around == nullptr || outer == nullptr
                ? around == outer
                : around->pool == outer->pool && nesting::depthInside(*around) + 1 == depth;
        if (!isBeside || size > room || !range.encloses(Interval::ofBlock(address + size / 2, 1)) ||
            !allowsDepth(depth + height))
            return;
        enclosed.push_back({&other, address});
        room -= size;
        if (around != nullptr && around == outer) roomMade += placement->bytes;
    };
    const auto considerContainers = [&](Pool& other) {
        auto next = other.containers.lower_bound(range.begin);
        if (next != other.containers.begin() && std::prev(next)->second.range().overlaps(range))
            --next;
        for (; next != other.containers.end() && next->first < range.end; ++next)
            consider(other, next->first, next->second.size, next->second.height);
    };

    if (outer == nullptr) {
        for (Pool* const other : neighbors_)
            if (other->definition.device == query.pool.definition.device &&
                other->live.size() > other->placements.size() && isEligible(*other))
                considerContainers(*other);
        return 0;
    }
    bool hasSmallBlocks = false;
    for (const Container::ChildPool& childPool : outer->childPools) {
        if (searchCredit_ <= 0 || !isEligible(*childPool.pool)) continue;
        considerContainers(*childPool.pool);
        hasSmallBlocks = hasSmallBlocks || childPool.pool->minContainerBytes > 1;
    }
    // Blocks that are too small to be kept in order are looked for only if they take up the room.
    if (!hasSmallBlocks || query.fitsIn(*outer, roomMade)) return roomMade;
    for (const auto& [other, address] : nesting::liveChildrenOf(*outer)) {
        if (!isEligible(*other))
            --moveCredit_;
        else if (!other->containers.contains(address))
            consider(*other, address, other->live.find(address)->size, 0);
    }
    return roomMade;
}

ContainerSearch::Found ContainerSearch::placeNew(Pool& pool, std::uint64_t address,
                                                 std::uint64_t size, bool mayEnclose) {
    searchCredit_ = std::min(searchCredit_ + kSearchCreditPerBlock, kMostSearchCredit);
    moveCredit_ = std::min(moveCredit_ + kMoveCreditPerBlock, kMostMoveCredit);
    const Query query{pool, address, size};
    Found found{searchAllPools(query)};
    std::uint64_t roomMade = 0;
    if (mayEnclose && looksInOtherPools(pool) && !looksOnlyInMappings(pool))
        roomMade = listEnclosed(query, found.container, found.enclosed);
    if (found.container != nullptr && !query.fitsIn(*found.container, roomMade)) return {};
    return found;
}

ContainerSearch::Query ContainerSearch::queryFor(const Container::Child& child) {
    Pool& pool = *child.pool;
    const auto own = pool.containers.find(child.address);
    return {pool, child.address, pool.live.find(child.address)->size, false,
            own != pool.containers.end() ? own->second.height : 0};
}

Container* ContainerSearch::placeIn(Pool& parent, const Container::Child& child) {
    const Query query = queryFor(child);
    Container* const found = placeIn(parent, query);
    return found != nullptr && query.fitsIn(*found) ? found : nullptr;
}

Container* ContainerSearch::placeAnywhere(const Container::Child& child) {
    const Query query = queryFor(child);
    Container* const found = searchAllPools(query);
    return found != nullptr && query.fitsIn(*found) ? found : nullptr;
}

}  // namespace tidemark::client

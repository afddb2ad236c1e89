// The collector's state for one pool.
#pragma once

#include <algorithm>
#include <map>
#include <optional>

#include "client/stream/address_table.hpp"
#include "client/stream/swept_interner.hpp"
#include "protocol/records.hpp"

namespace tidemark::client {

struct LiveEntry {
    // It is also set for a block that continues another. Either needs more than a plain free.
    static constexpr Index kContainerFlag = 1U << 31;
    static constexpr Index kIndexedFlag = 1U << 30;      // see ContainerSearch
    static constexpr Index kSpecialSiteFlag = 1U << 29;  // not Ledger::isPlain()

    std::uint64_t address;
    protocol::BlockId id;
    protocol::Time start;
    std::uint64_t size;
    Index site;
    mutable Index threadAndFlag;  // bit fields would be slow to write

    bool used() const { return id != 0; }
    Index thread() const {
        return threadAndFlag & ~(kContainerFlag | kIndexedFlag | kSpecialSiteFlag);
    }
    bool isPlain() const { return threadAndFlag == thread(); }
    bool mayBeContainer() const { return (threadAndFlag & kContainerFlag) != 0; }
};

struct Interval {
    std::uint64_t begin = 0;
    std::uint64_t end = 0;

    // An empty block takes up its address.
    static Interval ofBlock(std::uint64_t address, std::uint64_t size) {
        return {address, address + std::min(std::max<std::uint64_t>(size, 1), ~address)};
    }
    bool encloses(Interval other) const { return begin <= other.begin && other.end <= end; }
    bool overlaps(Interval other) const { return begin < other.end && other.begin < end; }
};

inline constexpr std::string_view kSharedPool = "shared";

struct Pool;

// A block that blocks of other pools, its children, can lie in. That of a mapping has the size of
// the whole mapping, which may be more than its block counts.
struct Container {
    struct Child {
        Pool* pool;
        std::uint64_t address;

        bool operator==(const Child&) const = default;
    };
    // A pool that has had a block in it.
    struct ChildPool {
        Pool* pool;
        bool reserves = false;  // it counts for the pool's reserved bytes
    };

    Pool* pool = nullptr;
    std::uint64_t address = 0;
    std::uint64_t size = 0;
    protocol::BlockId firstId = UINT64_MAX;  // of the oldest block that it continues
    Index site = 0;
    unsigned height = 0;  // the most levels of blocks that have lain in it
    std::uint64_t usedBytes = 0;
    // In a mapping: how far from its start it has been handed out, with no wide gap.
    std::uint64_t handedOutBytes = 0;
    std::size_t liveChildren = 0;
    bool countsInZones = true;
    bool onlyPins = false;        // known once it is being freed
    bool isGone = false;          // its block has ended, and its children are yet to move
    std::vector<Child> children;  // those that have left are weeded out now and then
    std::vector<ChildPool> childPools;

    Interval range() const { return Interval::ofBlock(address, size); }
};

using ContainerNode = std::map<std::uint64_t, Container>::node_type;

struct Placement {
    std::uint64_t address;
    Container* container;
    std::uint64_t bytes;  // that lie in it; the rest are in the containers after it
    bool wasOutermost;    // it has counted in the total

    bool used() const { return container != nullptr; }
};

// The first of a chain of blocks that continue one another.
struct FirstBlock {
    protocol::BlockId id;
    protocol::Time start;
};

// A block that ended with its container. The app may still free it, which is no anomaly.
struct Orphan {
    std::uint64_t address;
    bool present;

    bool used() const { return present; }
};

struct Pool {
    protocol::PoolDef definition;
    AddressTable<LiveEntry> live;
    bool isMalloc = false;
    bool isMmap = false;    // `mmap` or `shared`
    bool isSystem = false;  // the preloaded library's hooks fill it, and see all its frees
    bool declared = false;
    bool hasHadBlock = false;
    bool standsAlone = false;              // its blocks lie only in its declared parent's
    bool handsOutOffsets = false;          // its addresses say nothing about where its blocks lie
    std::uint64_t smallestExactBytes = 0;  // if not 0, smaller blocks are samples
    // Sizes by address. It is kept only once somebody has asked what lies around an address.
    std::optional<std::map<std::uint64_t, std::uint64_t>> extents;

    std::map<protocol::BlockId, FirstBlock> firstBlocks;  // of live blocks that continue others

    protocol::Totals atReset;
    std::uint64_t peakSinceReset = 0;
    std::uint64_t peakSinceReading = 0;  // of resident memory

    Interval bounds;  // of all blocks that it has had
    Interval gap;     // no other pool had a block here, as of `gapVersion`
    std::uint64_t gapVersion = 0;
    bool isIndexed =
        false;  // it lies among other pools, so its outermost blocks are in their index
    std::size_t indexedBlocks = 0;
    bool isAskedDirectly = true;  // the index may lack some of those blocks

    Pool* declaredParent = nullptr;
    Pool* parent = nullptr;      // as in its definition
    std::vector<Pool*> parents;  // that its blocks have lain in, so a search starts there
    // Those that it takes its memory from. It may lie in others because they hand blocks on to it.
    std::vector<const Pool*> sources;
    AddressTable<Placement> placements;
    AddressTable<Orphan> orphans;
    std::uint64_t reservedBytes = 0;
    std::uint64_t peakReservedBytes = 0;
    bool tellsItsReserve = false;

    // While each child starts where its container does, the others need not be kept in order.
    bool offersAllBlocks = false;
    std::uint64_t offers = 0;
    std::uint64_t minContainerBytes = 0;
    std::uint64_t smallestArenaBytes =
        256;  // or that of a smaller block with a child in part of it
    std::map<std::uint64_t, Container> containers;  // by address

    // Whether its kind and device are final.
    bool isSettled() const { return declared || hasHadBlock || isSystem; }
    // Any block of a pool that has had one in another pool needs a search.
    bool mayClaim() const { return isSystem ? declaredParent == nullptr : parents.empty(); }

    FirstBlock firstBlockOf(const LiveEntry& block) const {
        const auto found = firstBlocks.find(block.id);
        return found != firstBlocks.end() ? found->second : FirstBlock{block.id, block.start};
    }
};

}  // namespace tidemark::client

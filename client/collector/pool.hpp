// The collector's state for one pool.
#pragma once

#include <map>
#include <optional>

#include "client/collector/address_table.hpp"
#include "client/collector/interner.hpp"
#include "protocol/records.hpp"

namespace tidemark::client {

struct LiveEntry {
    static constexpr Index kContainerFlag = 1U << 31;

    std::uint64_t address;
    protocol::BlockId id;
    protocol::Time start;
    std::uint64_t size;
    Index site;
    mutable Index threadAndFlag;  // bit fields would be slow to write

    bool used() const { return id != 0; }
    Index thread() const { return threadAndFlag & ~kContainerFlag; }
    bool mayBeContainer() const { return (threadAndFlag & kContainerFlag) != 0; }
};

struct Pool;

// A block of a parent pool, which blocks of its children can lie in.
struct Container {
    struct Tenant {
        Pool* pool;
        std::uint64_t address;

        bool operator==(const Tenant&) const = default;
    };

    std::uint64_t address = 0;
    std::uint64_t size = 0;
    Index site = 0;
    std::uint64_t usedBytes = 0;
    std::size_t liveTenants = 0;
    bool countsInZones = true;
    std::vector<Tenant> tenants;   // those that have left are weeded out now and then
    std::vector<Pool*> reservers;  // the pools that have had a block in it
};

struct Placement {
    std::uint64_t address;
    Container* container;
    std::uint64_t bytes;  // that lie in it; the rest are in the containers after it

    bool used() const { return container != nullptr; }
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
    bool isMmap = false;
    bool declared = false;
    bool hasHadBlock = false;
    bool standsAlone = false;              // no parent is inferred for it
    bool handsOutOffsets = false;          // its addresses say nothing about where its blocks lie
    std::uint64_t smallestExactBytes = 0;  // if not 0, smaller blocks are samples
    // Sizes by address. It is kept only once somebody has asked what lies around an address.
    std::optional<std::map<std::uint64_t, std::uint64_t>> extents;

    std::map<protocol::BlockId, protocol::Time> firstStarts;  // of live blocks that continue others

    protocol::Totals atReset;
    std::uint64_t peakSinceReset = 0;

    Pool* parent = nullptr;
    AddressTable<Placement> placements;
    AddressTable<Orphan> orphans;
    std::uint64_t reservedBytes = 0;
    std::uint64_t peakReservedBytes = 0;
    bool tellsItsReserve = false;

    bool isParent = false;
    // While each child block starts where its container does, the others need not be kept in order.
    bool offersAllBlocks = false;
    std::uint64_t minContainerBytes = 0;
    std::map<std::uint64_t, Container> containers;  // by address

    protocol::Time firstStartOf(const LiveEntry& block) const {
        const auto found = firstStarts.find(block.id);
        return found != firstStarts.end() ? found->second : block.start;
    }
};

}  // namespace tidemark::client

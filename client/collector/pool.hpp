// The collector's state for one pool.
#pragma once

#include <map>

#include "client/collector/address_table.hpp"
#include "client/collector/interner.hpp"
#include "protocol/records.hpp"

namespace tidemark::client {

struct LiveEntry {
    std::uint64_t address;
    protocol::BlockId id;
    protocol::Time start;
    std::uint64_t size;
    Index site;
    Index thread;

    bool used() const { return id != 0; }
};

struct Pool;

// A block of a parent pool, which blocks of its children can lie in.
struct Container {
    struct Tenant {
        Pool* pool;
        std::uint64_t address;

        bool operator==(const Tenant&) const = default;
    };

    std::uint64_t size = 0;
    Index site = 0;
    std::uint64_t usedBytes = 0;
    std::size_t liveTenants = 0;
    std::vector<Tenant> tenants;   // those that have left are weeded out now and then
    std::vector<Pool*> reservers;  // the pools that have had a block in it
};

struct Placement {
    std::uint64_t address;
    Container* container;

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
    bool declared = false;
    bool hasHadBlock = false;
    bool handsOutOffsets = false;  // its addresses say nothing about where its blocks lie

    Pool* parent = nullptr;
    AddressTable<Placement> placements;
    AddressTable<Orphan> orphans;
    std::uint64_t reservedBytes = 0;

    bool isParent = false;
    std::uint64_t minContainerBytes = 0;
    std::map<std::uint64_t, Container> containers;  // by address
};

}  // namespace tidemark::client

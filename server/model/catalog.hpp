// What the stream has defined, by dense index. Entry 0 of each table stands for none.
#pragma once

#include "server/model/id_map.hpp"
#include "server/model/shared_log.hpp"
#include "server/model/shared_vector.hpp"
#include "server/model/site.hpp"

namespace tidemark::server {

using ModuleIndex = std::uint32_t;

struct CodeAddress {
    struct Line {
        protocol::Symbol symbol;
        std::uint64_t hash = 0;  // of its function, file and line; 0 if none is known
    };

    ModuleIndex module = 0;
    std::uint64_t offset = 0;
    std::shared_ptr<const std::vector<Line>> lines;  // null until its symbols come
};

// A stack is one frame, called from a shorter stack. That one always has a lower index.
struct StackNode {
    StackIndex caller = 0;  // 0 for an outermost frame
    AddressIndex frame = 0;
};

// The stacks that read the same once they have symbols.
struct StackClass {
    StackIndex first = 0;
    std::uint64_t textHash = 0;
};

struct Catalog {
    SharedLog<std::string> texts;
    SharedVector<std::string> modulePaths;
    SharedVector<std::string> moduleBuildIds;
    SharedVector<CodeAddress> addresses;
    SharedLog<StackNode, false> stacks;
    SharedVector<StackClass> stackClasses;  // by stack
    SharedVector<protocol::PoolDef> pools;  // by id; an undefined one has id 0
    SharedVector<protocol::ThreadDef> threads;
    SharedLog<Site, false> sites;  // most queries go through them all

    IdMap textIds{"text"};
    IdMap stackIds{"stack"};
    IdMap threadIds{"thread"};
    IdMap siteIds{"site"};

    // Innermost first.
    std::vector<AddressIndex> addressesOf(StackIndex stack) const {
        std::vector<AddressIndex> frames;
        for (; stack != 0; stack = stacks[stack].caller) frames.push_back(stacks[stack].frame);
        return frames;
    }
    bool hasPool(PoolId pool) const { return pool < pools.size() && pools[pool].id != 0; }
    std::string poolName(PoolId pool) const { return hasPool(pool) ? pools[pool].name : ""; }
};

}  // namespace tidemark::server

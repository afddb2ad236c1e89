// What the stream has defined, by dense index. Entry 0 of each table stands for none.
#pragma once

#include "server/query/types.hpp"
#include "server/store/id_map.hpp"
#include "server/store/shared_log.hpp"
#include "server/store/shared_vector.hpp"

namespace tidemark::server {

using ModuleIndex = std::uint32_t;
using AddressIndex = std::uint32_t;

struct CodeAddress {
    struct Line {
        protocol::Symbol symbol;
        std::uint64_t hash = 0;  // of its function, file and line; 0 if none is known
    };

    ModuleIndex module = 0;
    std::uint64_t offset = 0;
    std::shared_ptr<const std::vector<Line>> lines;  // null until its symbols come
};

// The stacks that read the same once they have symbols.
struct StackClass {
    StackIndex first = 0;
    std::uint64_t textHash = 0;
};

struct Site {
    PoolId pool = 0;
    StackIndex stack = 0;
    TextIndex label = 0;
    TextIndex owner = 0;
    TextIndex zone = 0;
    SiteIndex container = 0;
    std::int32_t place = protocol::kHost;  // a nested site's is its container's
    TextIndex kind = 0;
    std::uint64_t stream = 0;
    std::uint32_t weight = 1;
    // No bools, since a site is interned by its bytes and may have no padding.
    std::uint16_t continues = 0;
    std::uint16_t earlier = 0;

    protocol::Counting counting() const { return {weight, continues != 0, earlier != 0}; }
    bool allocates() const { return continues == 0 && earlier == 0; }
    bool isIn(const Scope& scope) const {
        if (scope.kind == Scope::Kind::Total) return true;
        return scope.key ==
               (scope.kind == Scope::Kind::Place ? place : static_cast<std::int32_t>(pool));
    }
    // Whether its blocks add to the scope's live bytes, and do not just lie in others that do.
    bool addsTo(const Scope& scope) const {
        return isIn(scope) && (container == 0 || scope.kind == Scope::Kind::Pool);
    }
};

struct Catalog {
    SharedLog<std::string> texts;
    SharedVector<std::string> modulePaths;
    SharedVector<std::string> moduleBuildIds;
    SharedVector<CodeAddress> addresses;
    SharedLog<std::vector<AddressIndex>> stacks;
    SharedVector<StackClass> stackClasses;  // by stack
    SharedVector<protocol::PoolDef> pools;  // by id; an undefined one has id 0
    SharedVector<protocol::ThreadDef> threads;
    SharedLog<Site> sites;

    IdMap textIds{"text"};
    IdMap stackIds{"stack"};
    IdMap threadIds{"thread"};
    IdMap siteIds{"site"};

    bool hasPool(PoolId pool) const { return pool < pools.size() && pools[pool].id != 0; }
    std::string poolName(PoolId pool) const { return hasPool(pool) ? pools[pool].name : ""; }
};

}  // namespace tidemark::server

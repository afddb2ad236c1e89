// A site is what some blocks have in common: their pool, call stack, label, owner and zone.
#pragma once

#include "server/model/types.hpp"

namespace tidemark::server {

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

inline std::uint64_t sizeOfOne(std::uint64_t size, std::uint32_t weight) {
    return weight <= 1 ? size : size / weight;
}

}  // namespace tidemark::server

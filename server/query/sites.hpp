// Sites, stacks and pools by index, for analyses that go through them all. These make no strings,
// and take an index below the capture's IndexLimits.
#pragma once

#include "server/query/overview.hpp"

namespace tidemark::server {

using AddressIndex = std::uint32_t;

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
    return weight == 1 ? size : size / weight;
}

const Site& siteOf(const Capture& capture, SiteIndex site);

struct SiteFigures {
    std::uint64_t liveBytes = 0;
    std::uint64_t allocatedBytes = 0;
    std::uint64_t temporaries = 0;
};

SiteFigures figuresOfSite(const Capture& capture, SiteIndex site);

// The same for stacks that have the same functions, files and lines, in any capture.
std::uint64_t hashOfStack(const Capture& capture, StackIndex stack);
// Innermost first.
std::span<const AddressIndex> addressesOf(const Capture& capture, StackIndex stack);
// Several if calls were inlined there.
std::vector<SourceFrame> framesAt(const Capture& capture, AddressIndex address);

// One more than the highest id.
std::size_t poolLimitOf(const Capture& capture);
std::string nameOfPool(const Capture& capture, PoolId pool);
// By the number of bits in a block's size.
using SizeCounts = std::array<std::uint64_t, 65>;
SizeCounts allocationsBySize(const Capture& capture, PoolId pool);

}  // namespace tidemark::server

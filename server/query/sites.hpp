// Sites, stacks and pools by index, for analyses that go through them all. These make no strings,
// and take an index below the capture's IndexLimits.
#pragma once

#include "server/model/site.hpp"
#include "server/query/overview.hpp"

namespace tidemark::server {

Site siteOf(const Capture& capture, SiteIndex site);

// An answer needs some memory for every site, so with many they are worked out in turn.
bool hasManySites(const Capture& capture);
// Gives back the memory of the stored tables that have been read. They stay readable.
void releaseTables(const Capture& capture);

struct SiteFigures {
    std::uint64_t liveBytes = 0;
    std::uint64_t allocatedBytes = 0;
    std::uint64_t temporaries = 0;
    std::uint64_t allocations = 0;
    std::uint64_t allocationsInGaps = 0;  // which `allocations` includes
};

SiteFigures figuresOfSite(const Capture& capture, SiteIndex site);

// The same for stacks that have the same functions, files and lines, in any capture.
std::uint64_t hashOfStack(const Capture& capture, StackIndex stack);
// Innermost first, and without a mark.
std::vector<AddressIndex> addressesOf(const Capture& capture, StackIndex stack);
// Several if calls were inlined there.
std::vector<SourceFrame> framesAt(const Capture& capture, AddressIndex address);

// One more than the highest id.
std::size_t poolLimitOf(const Capture& capture);
std::string nameOfPool(const Capture& capture, PoolId pool);
// By the number of bits in a block's size.
using SizeCounts = std::array<std::uint64_t, 65>;
SizeCounts allocationsBySize(const Capture& capture, PoolId pool);

}  // namespace tidemark::server

// Tells which of a process's allocators an address belongs to.
#pragma once

#include <algorithm>
#include <vector>

#include "client/rings/scan_facts.hpp"

namespace tidemark::server {

class AllocatorMap {
public:
    using Range = client::ScanFacts::Range;

    explicit AllocatorMap(const client::ScanFacts& facts)
        : elsewhere_(facts.hasHookedGlibc ? client::AllocatorFamily::Glibc : facts.mallocFamily) {
        if (facts.hasLostAllocatorRanges) return;
        for (std::size_t index = 0;
             index < std::min<std::size_t>(facts.allocatorRangesUsed, facts.allocatorRanges.size());
             ++index)
            if (const Range& range = facts.allocatorRanges[index];
                range.begin < range.end && range.family != client::AllocatorFamily::Other)
                ranges_.push_back(range);
        std::ranges::sort(ranges_, {}, &Range::end);
    }

    // What the known allocators have mapped. It holds blocks, free memory and their own tables.
    const std::vector<Range>& ranges() const { return ranges_; }

    // For the address of a block.
    client::AllocatorFamily familyAt(std::uint64_t address) const {
        if (ranges_.empty()) return elsewhere_;
        const auto range = std::ranges::upper_bound(ranges_, address, {}, &Range::end);
        return range != ranges_.end() && range->begin <= address ? range->family : elsewhere_;
    }

private:
    std::vector<Range> ranges_;
    client::AllocatorFamily elsewhere_;
};

}  // namespace tidemark::server

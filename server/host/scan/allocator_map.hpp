// Tells which of a process's allocators an address belongs to.
#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "client/rings/scan_facts.hpp"
#include "server/host/scan/process_memory.hpp"

namespace tidemark::server {

// Of the large table of ranges, only those in use are set. What cannot be read becomes zeros.
std::unique_ptr<client::ScanFacts> readScanFacts(const ProcessMemory& memory,
                                                 std::uint64_t address);

class AllocatorMap {
public:
    using Range = client::ScanFacts::Range;

    explicit AllocatorMap(const client::ScanFacts& facts);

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

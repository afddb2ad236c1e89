// Reads /proc/PID/pagemap for the areas of a layout.
#pragma once

#include <algorithm>

#include "server/host/resident/memory_layout.hpp"

namespace tidemark::server {

// A very large area is not read if it is mostly untouched, since even its empty pages take time.
inline bool isTooSparseToRead(const AreaRole& role, std::uint64_t anonymousBytes) {
    constexpr std::uint64_t kLargestSparseBytes = std::uint64_t{64} << 30;
    return role.span.bytes() > std::max(kLargestSparseBytes, 4 * anonymousBytes);
}

// Reads the entries of neighbouring areas together, since a process can have thousands.
class PageMapWindow {
public:
    explicit PageMapWindow(const ProcessMemory& memory) : memory_(memory) {}

    // Those from `address` to the end of the first of `roles`, or fewer.
    std::span<const std::uint64_t> entriesFrom(std::uint64_t address,
                                               std::span<const AreaRole> roles) {
        if (!span_.contains(address)) {
            span_ = {address, address};
            const std::uint64_t limit = address + entries_.size() * kPage;
            for (const AreaRole& role : roles) {
                if (role.span.begin >= std::min(limit, span_.end + kLargestGapBytes)) break;
                span_.end = std::min(limit, role.span.end);
            }
            memory_.readPageMap(address, std::span(entries_).first(span_.bytes() / kPage));
        }
        return std::span(entries_).subspan(
            (address - span_.begin) / kPage,
            (std::min(span_.end, roles.front().span.end) - address) / kPage);
    }

private:
    static constexpr std::uint64_t kPage = ProcessMemory::kPageBytes;
    static constexpr std::uint64_t kLargestGapBytes = 32 * kPage;

    const ProcessMemory& memory_;
    std::vector<std::uint64_t> entries_ = std::vector<std::uint64_t>(4096);
    AddressSpan span_;
};

}  // namespace tidemark::server

// What the tables of zones and of GPU work have in common.
#pragma once

#include <algorithm>
#include <tuple>

#include "server/model/types.hpp"

namespace tidemark::server {

inline void absorb(protocol::ZoneTotals& sum, const protocol::ZoneTotals& more) {
    sum.min = sum.count == 0 ? more.min : std::min(sum.min, more.min);
    sum.max = std::max(sum.max, more.max);
    sum.count += more.count;
    sum.total = static_cast<Time>(static_cast<std::uint64_t>(sum.total) + more.total);
    sum.allocatedBytes += more.allocatedBytes;
    sum.freedBytes += more.freedBytes;
    sum.peakBytes = std::max(sum.peakBytes, more.peakBytes);
}

inline Time meanOf(const protocol::ZoneTotals& totals) {
    return totals.total / std::max<Time>(static_cast<Time>(totals.count), 1);
}

template <class Summary>
void sortLongestFirst(std::vector<Summary>& rows) {
    std::ranges::stable_sort(rows, [](const Summary& a, const Summary& b) {
        return std::tie(b.totals.total, a.name) < std::tie(a.totals.total, b.name);
    });
}

}  // namespace tidemark::server

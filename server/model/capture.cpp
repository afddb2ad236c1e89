#include "server/model/capture.hpp"

namespace tidemark::server {

NestedTotals Overview::nested() const {
    NestedTotals all;
    for (const PoolInfo& pool : pools) {
        all.allocations += pool.totals.allocations;
        all.allocatedBytes += pool.totals.allocatedBytes;
    }
    if (all.allocations <= total.allocations) return {};
    return {all.allocations - total.allocations, all.allocatedBytes - total.allocatedBytes};
}

const Overview& overviewOf(const Capture& capture) { return capture.overview; }

const std::vector<ScanPtr>& scansOf(const Capture& capture) { return capture.scans; }

ScanPtr lastScanAt(const Capture& capture, protocol::ScanMoment moment) {
    ScanPtr last;
    for (const ScanPtr& scan : capture.scans)
        if (scan->info.moment == moment) last = scan;
    return last;
}

}  // namespace tidemark::server

// Zones and GPU work, summed by name. A filter's thread applies to both, and its text to their
// names, or to the zone and stack that launched the work. Both come longest total first.
#pragma once

#include "server/query/overview.hpp"

namespace tidemark::server {

// The zones that end in `range`, with the metrics measured in it. For kAllTime and no thread it is
// as cheap as zoneSummaries(), and includes the zones in gaps.
std::vector<ZoneSummary> zoneTable(const Capture& capture, const TimeRange& range,
                                   const Filter& filter, const std::stop_token& stop = {});

struct KernelSummary {
    std::string name;
    protocol::GpuWorkKind kind = protocol::GpuWorkKind::Kernel;
    // Its bytes are those of the blocks that came and went on its device while it ran, and that
    // pass the filter's pools and sizes. Blocks that hold another pool's are left out.
    protocol::ZoneTotals totals;
    std::uint64_t movedBytes = 0;  // copied or set

    Time mean() const;
};

// The kernels, copies and memsets that start in `range`.
std::vector<KernelSummary> kernelTable(const Capture& capture, const TimeRange& range,
                                       const Filter& filter, const std::stop_token& stop = {});

}  // namespace tidemark::server

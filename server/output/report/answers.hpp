// What the text and the JSON report ask of a capture.
#pragma once

#include <future>

#include "server/analysis/findings/findings.hpp"
#include "server/analysis/leaks/leaks.hpp"
#include "server/output/report/report.hpp"
#include "server/query/devices.hpp"
#include "server/query/histograms.hpp"
#include "server/query/shares.hpp"
#include "server/query/tables.hpp"
#include "server/query/tree.hpp"

namespace tidemark::server {

struct DeviceAnswer {
    protocol::Totals totals;  // its key is the device
    std::vector<protocol::DeviceSnapshot> snapshots;
    // At the snapshot with the least free, and at the last. Nothing without snapshots.
    std::optional<DeviceBreakdown> fullest;
    std::optional<DeviceBreakdown> last;
};

struct PeakAnswer {
    Holders stacks;
    Holders owners;
};

struct Selection {
    Holders holders;  // in the order of the metric
    std::optional<Tree> tree;
    std::optional<Histograms> histograms;
};

inline bool goesByCount(Metric metric) {
    return metric == Metric::Count || metric == Metric::Temporary;
}

// The pool of PyTorch or CuPy with the highest peak. Null if there is none.
const PoolInfo* largestTensorPool(const Overview& overview);

// With the leaks alone, if that is the metric.
BlockSet blocksOf(const Capture& capture, const Question& question, const Suppressions& rules);

// Those of the zones, and then those measured outside any zone.
std::vector<MetricSummary> metricsOf(const Overview& overview,
                                     const std::vector<ZoneSummary>& zones);

// The findings about sites that have blocks which pass.
Wanted wantedBy(const Capture& capture, const Filter& filter);

// Every list respects the filter, unless it says otherwise.
class Answers {
public:
    // If it `needsOverview`, the findings may be worked out meanwhile. `limit` is for the peaks,
    // the leaks and the busiest sites.
    Answers(const Capture& capture, const ReportOptions& options, bool needsOverview,
            const GroupLimit& limit = {});

    PeakAnswer peak(const Scope& scope);
    std::vector<ZoneSummary> zones() const;
    std::vector<KernelSummary> kernels() const;
    std::vector<DeviceAnswer> devices() const;
    // The latest scan on request, if there is none from the end of the program. It is not filtered.
    std::optional<Leaks> requestedScan() const;
    Selection selection(const Question& question, GroupLimit limit) const;
    Leaks leaks() const;
    // By stack, with the most allocations first.
    Holders busiestSites() const;
    // It may be asked once.
    Findings findings() { return findings_.get(); }

private:
    const Capture& capture_;
    const ReportOptions& options_;
    GroupLimit limit_;
    std::optional<PoolPeaks> poolPeaks_;
    // With a hash of its shares. The total, a place and a pool often have the same peak.
    std::optional<std::pair<std::uint64_t, PeakAnswer>> lastPeak_;
    std::future<Findings> findings_;
};

}  // namespace tidemark::server

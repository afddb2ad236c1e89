// What the text and the JSON report ask of a capture.
#pragma once

#include <future>

#include "server/analysis/findings/wanted.hpp"
#include "server/analysis/leaks/leaks.hpp"
#include "server/output/report/report.hpp"
#include "server/query/devices.hpp"
#include "server/query/histograms.hpp"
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

Holders mostBlocksFirst(Holders holders);

// With the leaks alone, if that is the metric.
Holders findHolders(const Capture& capture, const Question& question, const Suppressions& rules);

// Those of the zones, and then those measured outside any zone.
std::vector<MetricSummary> metricsOf(const Overview& overview,
                                     const std::vector<ZoneSummary>& zones);

// The findings about sites that have blocks which pass.
Wanted wantedBy(const Capture& capture, const Filter& filter);

// Every list respects the filter, unless it says otherwise.
class Answers {
public:
    // The costly answers that will be needed are worked out side by side.
    Answers(const Capture& capture, const ReportOptions& options, bool needsOverview,
            std::size_t stacksPerPool = GroupLimit().perPool);

    Holders peakHolders(const Scope& scope, Grouping grouping = Grouping::StackAndLabel) const;
    std::vector<ZoneSummary> zones() const;
    std::vector<KernelSummary> kernels() const;
    std::vector<DeviceAnswer> devices() const;
    // The latest scan on request, if there is none from the end of the program. It is not filtered.
    std::optional<Leaks> requestedScan() const;
    Selection selection(const Question& question) const;

    // Each of these may be asked once.
    Leaks leaks() { return leaks_.get(); }
    // By stack, with the most allocations first.
    Holders busiestSites() { return busiestSites_.get(); }
    Findings findings() { return findings_.get(); }

private:
    const Capture& capture_;
    const ReportOptions& options_;
    std::size_t stacksPerPool_;  // that are listed of peaks and of the busiest sites, at least
    std::future<Findings> findings_;
    std::future<Holders> busiestSites_;
    std::future<Leaks> leaks_;
};

}  // namespace tidemark::server

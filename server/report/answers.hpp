// What the text and the JSON report ask of a capture.
#pragma once

#include <future>

#include "server/findings/findings.hpp"
#include "server/leaks/leaks.hpp"
#include "server/query/devices.hpp"
#include "server/query/histograms.hpp"
#include "server/query/tables.hpp"
#include "server/query/tree.hpp"
#include "server/report/report.hpp"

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

// Keeps the findings about sites that have blocks which pass.
void applyFilter(const Capture& capture, const Filter& filter, Findings& findings);

// Every list respects the filter.
class Answers {
public:
    // Findings take a scan, which then runs beside the other questions.
    Answers(const Capture& capture, const ReportOptions& options, bool needsFindings);

    Holders peakHolders(const Scope& scope, Grouping grouping = Grouping::StackAndLabel) const;
    Leaks leaks() const;
    // By stack, with the most allocations first.
    Holders busiestSites() const;
    std::vector<ZoneSummary> zones() const;
    std::vector<KernelSummary> kernels() const;
    std::vector<DeviceAnswer> devices() const;
    Selection selection(const Question& question) const;
    // May be asked once.
    Findings findings();

private:
    const Capture& capture_;
    const ReportOptions& options_;
    std::future<Findings> findings_;
};

}  // namespace tidemark::server

#include "server/model/metric_sums.hpp"

#include <algorithm>

namespace tidemark::server {

void MetricSums::add(const protocol::MetricTotals& more) {
    const auto [entry, isNew] = sums_.try_emplace({more.zone, more.name}, more);
    if (isNew) return;
    protocol::MetricTotals& sum = entry->second;
    sum.count += more.count;
    sum.sum += more.sum;
    sum.min = std::min(sum.min, more.min);
    sum.max = std::max(sum.max, more.max);
}

std::vector<MetricSummary> MetricSums::summaries(const Catalog& catalog) const {
    std::vector<MetricSummary> summaries;
    summaries.reserve(sums_.size());
    for (const auto& [key, sum] : sums_)
        summaries.push_back({catalog.texts[sum.zone],
                             sum.name != 0 ? catalog.texts[sum.name] : "(other metrics)", sum.count,
                             sum.sum, sum.min, sum.max});
    std::ranges::sort(summaries, [](const MetricSummary& a, const MetricSummary& b) {
        return std::tie(a.zone, a.name) < std::tie(b.zone, b.name);
    });
    return summaries;
}

}  // namespace tidemark::server

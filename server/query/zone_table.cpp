#include "server/model/metric_sums.hpp"
#include "server/query/block_filter.hpp"
#include "server/query/event_stream.hpp"
#include "server/query/tables.hpp"
#include "server/query/zone_sums.hpp"

namespace tidemark::server {
namespace {

using ZoneSums = std::map<protocol::Id, protocol::ZoneTotals>;  // by the index of their name

// `metrics` are by zone.
std::vector<ZoneSummary> summariesOf(const Catalog& catalog, const ZoneSums& sums,
                                     const std::vector<MetricSummary>& metrics) {
    std::vector<ZoneSummary> zones;
    zones.reserve(sums.size());
    for (const auto& [name, totals] : sums) {
        ZoneSummary& zone = zones.emplace_back(
            ZoneSummary{name != 0 ? catalog.texts[name] : "(other zones)", totals});
        zone.metrics.assign(std::ranges::lower_bound(metrics, zone.name, {}, &MetricSummary::zone),
                            std::ranges::upper_bound(metrics, zone.name, {}, &MetricSummary::zone));
    }
    sortLongestFirst(zones);
    return zones;
}

std::vector<ZoneSummary> sumZones(const Capture& capture, const TimeRange& range,
                                  ThreadIndex thread, const std::stop_token& stop) {
    const auto counts = [&](const auto& record) {
        return range.contains(scanTimeOf(record)) && (thread == 0 || record.thread == thread);
    };
    ZoneSums sums;
    MetricSums metrics;
    const auto add = [&](const Records& records) {
        for (const protocol::Zone& zone : records.timeline.zones)
            if (counts(zone))
                absorb(sums[zone.name], {0, 1, zone.duration, zone.duration, zone.duration,
                                         zone.allocatedBytes, zone.freedBytes, zone.peakBytes});
        for (const protocol::ZoneMetric& metric : records.timeline.metrics)
            if (counts(metric))
                metrics.add(
                    {metric.zone, metric.name, 1, metric.value, metric.value, metric.value});
    };
    visitChunks(capture, eventKinds<protocol::Zone, protocol::ZoneMetric>(), range, stop, add);
    return summariesOf(capture.catalog, sums, metrics.summaries(capture.catalog));
}

}  // namespace

Time ZoneSummary::mean() const { return meanOf(totals); }

std::vector<ZoneSummary> zoneSummaries(const Capture& capture) {
    ZoneSums sums;
    for (const protocol::ZoneTotals& totals : capture.timeline.zoneTotals)
        absorb(sums[capture.catalog.textIds.at(totals.name)], totals);
    return summariesOf(capture.catalog, sums, capture.overview.metrics);
}

std::vector<ZoneSummary> zoneTable(const Capture& capture, const TimeRange& range,
                                   const Filter& filter, const std::stop_token& stop) {
    std::vector<ZoneSummary> zones = range == kAllTime && filter.thread == 0
                                         ? zoneSummaries(capture)
                                         : sumZones(capture, range, filter.thread, stop);
    const TextMatcher matcher(capture.catalog, filter.text);
    std::erase_if(zones, [&](const ZoneSummary& zone) { return !matcher.matches(zone.name); });
    return zones;
}

}  // namespace tidemark::server

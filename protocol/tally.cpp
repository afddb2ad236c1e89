#include "protocol/tally.hpp"

#include <algorithm>

namespace tidemark::protocol {
namespace {

template <class Map>
auto valuesOf(const Map& map) {
    std::vector<typename Map::mapped_type> values;
    values.reserve(map.size());
    for (const auto& [key, value] : map) values.push_back(value);
    return values;
}

}  // namespace

// A negative duration, which only a damaged capture has, counts as too large.
template <class Number>
void Tally::addTo(Number& sum, Number more, std::string_view what) {
    const auto first = static_cast<std::uint64_t>(sum);
    const bool fits = first <= kMaxSum && static_cast<std::uint64_t>(more) <= kMaxSum - first;
    sum = fits ? sum + more : static_cast<Number>(kMaxSum);
    if (!fits) sumPastLimit_ = what;
}

void Tally::add(const Timeline& timeline) {
    counts_.steps += timeline.steps.size();
    counts_.marks += timeline.marks.size();
    counts_.accesses += timeline.accesses.size();
    counts_.waits += timeline.waits.size();
    addTo(counts_.inheritedFrees, timeline.info.inheritedFrees, "its uncounted events");
    addTo(counts_.pausedAllocations, timeline.info.pausedAllocations, "its uncounted events");
    addTo(counts_.pausedFrees, timeline.info.pausedFrees, "its uncounted events");
    addTo(counts_.droppedGpuRecords, timeline.info.droppedGpuRecords, "its uncounted events");
    counts_.failures += timeline.failures.size();
    for (const Access& access : timeline.accesses) counts_.unmatchedAccesses += access.block == 0;
    for (const ZoneMetric& metric : timeline.metrics) add(metric);
    for (const DeviceSnapshot& snapshot : timeline.snapshots) add(snapshot);
    for (const OutOfMemory& failure : timeline.failures) add(failure);
    for (const Notice& notice : timeline.notices) add(notice);
    for (const Wait& wait : timeline.waits)
        addTo(counts_.waitTime, wait.duration, "the nanoseconds of its waits");
    for (const Loss& loss : timeline.losses)
        addTo(counts_.lostEvents, loss.events, "its lost events");
    for (const Zone& zone : timeline.zones) add(zone);
    for (const Anomaly& anomaly : timeline.anomalies) add(anomaly);
    for (const Reservation& change : timeline.reservations) {
        PoolReserved& reserved = reserved_[change.pool];
        reserved = {change.pool, change.bytes, std::max(reserved.peakBytes, change.bytes)};
    }
}

void Tally::add(const Gpu& gpu) {
    for (const GpuWork& work : gpu.work) {
        addTo(gpuBytes_, work.bytes, "the bytes of its GPU work");
        addTo(gpuTime_, work.duration, "the nanoseconds of its GPU work");
        counts_.kernels += work.kind == GpuWorkKind::Kernel;
        counts_.copies += work.kind == GpuWorkKind::Copy;
        counts_.memsets += work.kind == GpuWorkKind::Memset;
    }
}

void Tally::add(const Zone& zone) {
    const Id name = zones_.size() < kMaxZoneNames || zones_.contains(zone.name) ? zone.name : 0;
    ZoneTotals& totals = zones_[name];
    totals.name = name;
    totals.min = totals.count == 0 ? zone.duration : std::min(totals.min, zone.duration);
    totals.max = std::max(totals.max, zone.duration);
    ++totals.count;
    addTo(totals.total, zone.duration, "the nanoseconds of its zones");
    addTo(totals.allocatedBytes, zone.allocatedBytes, "the bytes of its zones");
    addTo(totals.freedBytes, zone.freedBytes, "the bytes of its zones");
    totals.peakBytes = std::max(totals.peakBytes, zone.peakBytes);
}

Tally::AnomalyKey Tally::keyOf(const Anomaly& anomaly) {
    return {anomaly.kind, anomaly.pool, anomaly.stack, anomaly.earlierStack};
}

void Tally::add(Anomaly anomaly) {
    addTo(anomalyCount_, anomaly.count, "the counts of its anomalies");
    if (anomalies_.size() >= kMaxAnomalyGroups && !anomalies_.contains(keyOf(anomaly)))
        anomaly.stack = anomaly.earlierStack = 0;
    const auto [group, isNew] = anomalies_.try_emplace(keyOf(anomaly), anomaly);
    if (!isNew) group->second.count += anomaly.count;
}

void Tally::add(const ZoneMetric& metric) {
    std::pair key(metric.zone, metric.name);
    if (metrics_.size() >= kMaxZoneNames && !metrics_.contains(key)) key = {};
    const MetricTotals first{key.first, key.second, 0, 0, metric.value, metric.value};
    MetricTotals& totals = metrics_.try_emplace(key, first).first->second;
    ++totals.count;
    totals.sum += metric.value;
    totals.min = std::min(totals.min, metric.value);
    totals.max = std::max(totals.max, metric.value);
}

void Tally::add(const DeviceSnapshot& snapshot) {
    if (snapshots_.size() < kMaxPools || snapshots_.contains(snapshot.device))
        snapshots_[snapshot.device] = snapshot;
}

void Tally::add(const OutOfMemory& failure) {
    if (failures_.size() == kMaxFailures) failures_.pop_back();
    failures_.push_back(failure);
}

void Tally::add(const Notice& notice) {
    if (std::ranges::find(notices_, notice.text, &Notice::text) != notices_.end()) return;
    if (notices_.size() == kMaxNotices) {
        const NoticeKind gravest = std::max(notices_.back().kind, notices_.end()[-2].kind);
        notices_.pop_back();
        notices_.back().text = "Notices past the limit of 64 are left out.";
        notices_.back().kind = gravest;
    }
    notices_.push_back(notice);
}

std::vector<MetricTotals> Tally::metrics() const { return valuesOf(metrics_); }
std::vector<DeviceSnapshot> Tally::snapshots() const { return valuesOf(snapshots_); }
std::vector<ZoneTotals> Tally::zones() const { return valuesOf(zones_); }
std::vector<Anomaly> Tally::anomalies() const { return valuesOf(anomalies_); }
std::vector<PoolReserved> Tally::reserved() const { return valuesOf(reserved_); }

void Tally::save(CheckpointEnd& checkpoint) const {
    checkpoint.counts = counts_;
    checkpoint.zones = zones();
    checkpoint.anomalies = anomalies();
    checkpoint.reserved = reserved();
    checkpoint.metrics = metrics();
    checkpoint.snapshots = snapshots();
    checkpoint.failures = failures_;
    checkpoint.notices = notices_;
}

void Tally::restore(const CheckpointEnd& checkpoint) {
    *this = {};
    counts_ = checkpoint.counts;
    for (const ZoneTotals& zone : checkpoint.zones) zones_[zone.name] = zone;
    for (const Anomaly& anomaly : checkpoint.anomalies) {
        anomalies_[keyOf(anomaly)] = anomaly;
        addTo(anomalyCount_, anomaly.count, "the counts of its anomalies");
    }
    for (const PoolReserved& reserved : checkpoint.reserved) reserved_[reserved.pool] = reserved;
    for (const MetricTotals& totals : checkpoint.metrics)
        metrics_[{totals.zone, totals.name}] = totals;
    for (const DeviceSnapshot& snapshot : checkpoint.snapshots) add(snapshot);
    for (const OutOfMemory& failure : checkpoint.failures) add(failure);
    for (const Notice& notice : checkpoint.notices) add(notice);
}

}  // namespace tidemark::protocol

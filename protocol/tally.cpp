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

// A damaged capture may hold any durations, and signed overflow is undefined.
void accumulate(Time& sum, Time duration) {
    sum = static_cast<Time>(static_cast<std::uint64_t>(sum) + static_cast<std::uint64_t>(duration));
}

}  // namespace

void Tally::add(const Timeline& timeline) {
    counts_.steps += timeline.steps.size();
    counts_.marks += timeline.marks.size();
    counts_.accesses += timeline.accesses.size();
    counts_.waits += timeline.waits.size();
    counts_.inheritedFrees += timeline.info.inheritedFrees;
    for (const Wait& wait : timeline.waits) accumulate(counts_.waitTime, wait.duration);
    for (const Loss& loss : timeline.losses) counts_.lostEvents += loss.events;
    for (const Zone& zone : timeline.zones) add(zone);
    for (const Anomaly& anomaly : timeline.anomalies) add(anomaly);
    for (const Reservation& change : timeline.reservations) {
        PoolReserved& reserved = reserved_[change.pool];
        reserved = {change.pool, change.bytes, std::max(reserved.peakBytes, change.bytes)};
    }
}

void Tally::add(const Gpu& gpu) {
    for (const GpuWork& work : gpu.work)
        ++(work.kind == GpuWorkKind::Kernel ? counts_.kernels : counts_.copies);
}

void Tally::add(const Zone& zone) {
    const Id name = zones_.size() < kMaxZoneNames || zones_.contains(zone.name) ? zone.name : 0;
    ZoneTotals& totals = zones_[name];
    totals.name = name;
    totals.min = totals.count == 0 ? zone.duration : std::min(totals.min, zone.duration);
    totals.max = std::max(totals.max, zone.duration);
    ++totals.count;
    accumulate(totals.total, zone.duration);
    totals.allocatedBytes += zone.allocatedBytes;
    totals.freedBytes += zone.freedBytes;
    totals.peakBytes = std::max(totals.peakBytes, zone.peakBytes);
}

Tally::AnomalyKey Tally::keyOf(const Anomaly& anomaly) {
    return {anomaly.kind, anomaly.pool, anomaly.stack, anomaly.earlierStack};
}

void Tally::add(Anomaly anomaly) {
    if (anomalies_.size() >= kMaxAnomalyGroups && !anomalies_.contains(keyOf(anomaly)))
        anomaly.stack = anomaly.earlierStack = 0;
    const auto [group, isNew] = anomalies_.try_emplace(keyOf(anomaly), anomaly);
    if (!isNew) group->second.count += anomaly.count;
}

std::vector<ZoneTotals> Tally::zones() const { return valuesOf(zones_); }
std::vector<Anomaly> Tally::anomalies() const { return valuesOf(anomalies_); }
std::vector<PoolReserved> Tally::reserved() const { return valuesOf(reserved_); }

void Tally::save(CheckpointEnd& checkpoint) const {
    checkpoint.counts = counts_;
    checkpoint.zones = zones();
    checkpoint.anomalies = anomalies();
    checkpoint.reserved = reserved();
}

void Tally::restore(const CheckpointEnd& checkpoint) {
    *this = {};
    counts_ = checkpoint.counts;
    for (const ZoneTotals& zone : checkpoint.zones) zones_[zone.name] = zone;
    for (const Anomaly& anomaly : checkpoint.anomalies) anomalies_[keyOf(anomaly)] = anomaly;
    for (const PoolReserved& reserved : checkpoint.reserved) reserved_[reserved.pool] = reserved;
}

}  // namespace tidemark::protocol

#include "server/store/timeline_indexer.hpp"

#include "server/store/checks.hpp"

namespace tidemark::server {
namespace {

// On average. A chunk's lanes get equally many leaves, so the few long spans of an outer row are
// kept one by one, and can be drawn without decoding the many inside them.
constexpr std::size_t kSpansPerLeaf = 128;

}  // namespace

TimelineIndexer::TimelineIndexer(Capture& capture)
    : overview_(capture.overview), catalog_(capture.catalog), index_(capture.timeline) {}

void TimelineIndexer::check(const std::vector<protocol::Zone>& openZones,
                            const std::vector<protocol::Anomaly>& anomalies) const {
    for (const protocol::Zone& zone : openZones) placeZone(zone, catalog_);
    for (const protocol::Anomaly& anomaly : anomalies) {
        checkedTime(anomaly.time);
        require(catalog_.stackIds.contains(anomaly.stack) &&
                    catalog_.stackIds.contains(anomaly.earlierStack),
                "an anomaly has an undefined stack");
    }
}

void TimelineIndexer::check(const protocol::CheckpointEnd& checkpoint) const {
    check(checkpoint.openZones, checkpoint.anomalies);
    for (const protocol::ZoneTotals& zone : checkpoint.zones)
        require(catalog_.textIds.contains(zone.name), "a zone has an undefined name");
    for (const protocol::PoolReserved& reserved : checkpoint.reserved)
        require(catalog_.hasPool(reserved.pool), "an undefined pool reserves memory");
}

void TimelineIndexer::add(const protocol::Timeline& timeline, const ChunkRef& chunk) {
    checkedTime(timeline.info.end);
    for (const protocol::Loss& loss : timeline.losses) checkedTime(loss.time);
    check(timeline.openZones, timeline.anomalies);
    index(detailOf(timeline, catalog_), chunk);
    setOpenZones(timeline.openZones);
    tally_.add(timeline);
    overview_.events += timeline.zones.size() + timeline.counters.size() + timeline.steps.size() +
                        timeline.marks.size() + timeline.accesses.size();
}

void TimelineIndexer::add(const protocol::Gpu& gpu, const ChunkRef& chunk) {
    index(detailOf(gpu, catalog_), chunk);
    tally_.add(gpu);
    overview_.events += gpu.work.size();
}

void TimelineIndexer::restore(const protocol::CheckpointEnd& checkpoint, Time time) {
    tally_.restore(checkpoint);
    setOpenZones(checkpoint.openZones);
    for (const protocol::PoolReserved& reserved : checkpoint.reserved)
        addLoneSample(reservedOf(reserved.pool), {time, static_cast<double>(reserved.bytes)});
}

void TimelineIndexer::index(const TimelineDetail& detail, ChunkRef chunk) {
    if (detail.items == 0) return;
    chunk.events = static_cast<std::uint32_t>(detail.items);
    index_.chunks.push(chunk);
    for (const auto& [key, spans] : detail.lanes)
        addSpans(key, spans, detail.items / kSpansPerLeaf / detail.lanes.size() + 1);
    for (const auto& [name, samples] : detail.counters) {
        const auto [counter, isNew] = counters_.try_emplace(name);
        if (isNew) counter->second = index_.counters.push({name});
        addSamples(index_.counters.edit(counter->second).values, samples);
    }
    for (const auto& [pool, samples] : detail.reservations) addSamples(reservedOf(pool), samples);
}

void TimelineIndexer::addSpans(const LaneKey& key, const std::vector<SpanRun>& spans,
                               std::size_t leaves) {
    Lane& lane = laneOf(key);
    const std::size_t perLeaf = (spans.size() + leaves - 1) / leaves;
    for (std::size_t first = 0; first < spans.size(); first += perLeaf) {
        SpanRun leaf = spans[first];
        leaf.chunk = static_cast<std::uint32_t>(index_.chunks.size() - 1);
        leaf.first = static_cast<std::uint32_t>(first);
        for (std::size_t next = first + 1; next < std::min(first + perLeaf, spans.size()); ++next)
            leaf.absorb(spans[next]);
        overview_.end = std::max(overview_.end, leaf.end);
        lane.runs.push(leaf);
    }
}

void TimelineIndexer::addSamples(Series& series, const std::vector<Sample>& samples) const {
    SeriesWriter writer(series, index_.chunks.size() - 1);
    for (const Sample& sample : samples) writer.set(sample.time, sample.value);
    writer.finish();
}

void TimelineIndexer::setOpenZones(const std::vector<protocol::Zone>& zones) {
    index_.openZones.clear();
    for (const protocol::Zone& zone : zones) {
        auto [key, span] = placeZone(zone, catalog_);
        span.kind = Span::Kind::OpenZone;
        laneOf(key);
        index_.openZones.push_back({trackOf(key), key.row, span});
    }
}

std::size_t TimelineIndexer::trackOf(const LaneKey& key) {
    const bool gpu = key.kind == LaneKey::Kind::Gpu;
    const LaneKey firstRow{gpu ? key.kind : LaneKey::Kind::Zones, key.device, key.owner};
    const auto [entry, isNew] = tracks_.try_emplace(firstRow);
    if (isNew) {
        const SpanTrack info =
            gpu ? SpanTrack{SpanTrack::Kind::GpuStream, 0, key.device, key.owner}
                : SpanTrack{SpanTrack::Kind::Thread, static_cast<ThreadIndex>(key.owner)};
        const Lane waits{{.kind = LaneKey::Kind::Waits, .owner = key.owner}};
        entry->second = index_.tracks.push({info, {Lane{firstRow}}, waits});
    }
    return entry->second;
}

Lane& TimelineIndexer::laneOf(const LaneKey& key) {
    if (key.kind == LaneKey::Kind::Steps) return index_.steps;
    if (key.kind == LaneKey::Kind::Marks) return index_.marks;
    Track& track = index_.tracks.edit(trackOf(key));
    if (key.kind == LaneKey::Kind::Waits) return track.waits;
    for (auto row = static_cast<std::uint32_t>(track.rows.size()); row <= key.row; ++row)
        track.rows.push_back({{key.kind, key.device, key.owner, row}});
    track.info.rows = static_cast<int>(track.rows.size());
    return track.rows[key.row];
}

Series& TimelineIndexer::reservedOf(PoolId pool) {
    index_.reserved.growTo(pool + 1);
    return index_.reserved.edit(pool);
}

void TimelineIndexer::publish() {
    index_.zoneTotals = tally_.zones();
    index_.anomalies = tally_.anomalies();
    overview_.counts = tally_.counts();
    overview_.anomalyCounts = {};
    for (const protocol::Anomaly& anomaly : index_.anomalies)
        overview_.anomalyCounts[static_cast<std::size_t>(anomaly.kind)] += anomaly.count;
    const auto idOf = [](const PoolInfo& pool) { return pool.definition.id; };
    for (const protocol::PoolReserved& reserved : tally_.reserved()) {
        const auto pool = std::ranges::lower_bound(overview_.pools, reserved.pool, {}, idOf);
        if (pool != overview_.pools.end() && idOf(*pool) == reserved.pool)
            pool->reserved = reserved;
    }
}

}  // namespace tidemark::server

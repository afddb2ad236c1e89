#include "server/model/details.hpp"

#include <cmath>

#include "server/model/checks.hpp"

namespace tidemark::server {
namespace {

// Zones nested deeper share the last row.
constexpr std::uint32_t kLastRow = 255;

std::vector<std::uint32_t> indexesOf(const std::vector<protocol::Id>& ids, const IdMap& map) {
    std::vector<std::uint32_t> indexes(ids.size());
    std::ranges::transform(ids, indexes.begin(), [&](protocol::Id id) { return map.at(id); });
    return indexes;
}

SpanRun spanOf(Span::Kind kind, Time start, Time duration, protocol::Id name = 0,
               std::uint64_t bytes = 0) {
    return {.begin = start,
            .end = start + duration,
            .bytes = bytes,
            .name = static_cast<TextIndex>(name),
            .kind = kind};
}

Span::Kind kindOf(const protocol::GpuWork& work) {
    if (work.kind == protocol::GpuWorkKind::Kernel) return Span::Kind::Kernel;
    return work.kind == protocol::GpuWorkKind::Copy ? Span::Kind::Copy : Span::Kind::Memset;
}

void finish(TimelineDetail& detail) {
    for (const auto& [key, spans] : detail.lanes) {
        if (!std::ranges::is_sorted(spans, {}, &SpanRun::begin))
            std::ranges::stable_sort(detail.lanes.of(key), {}, &SpanRun::begin);
        detail.items += spans.size();
    }
    for (const auto& [name, samples] : detail.counters) detail.items += samples.size();
    for (const auto& [pool, samples] : detail.reservations) detail.items += samples.size();
    for (const auto& [device, snapshots] : detail.snapshots) detail.items += snapshots.size();
    detail.items += detail.resident.size();
}

void addSpans(const Records& records, TimelineDetail& detail) {
    for (const protocol::Zone& zone : records.timeline.zones) {
        const auto [key, span] = placeZone(zone);
        detail.lanes.of(key).push_back(span);
    }
    for (const protocol::Wait& wait : records.timeline.waits)
        detail.lanes.of({.kind = LaneKey::Kind::Waits, .owner = wait.thread})
            .push_back(spanOf(Span::Kind::Wait, wait.start, wait.duration));
    for (const protocol::GpuWork& work : records.gpu.work)
        detail.lanes.of({LaneKey::Kind::Gpu, work.device, work.stream})
            .push_back(spanOf(kindOf(work), work.start, work.duration, work.name, work.bytes));
}

void addInstants(const protocol::Timeline& timeline, TimelineDetail& detail) {
    for (const protocol::Step& step : timeline.steps)
        detail.lanes.of({LaneKey::Kind::Steps})
            .push_back({.begin = step.time, .end = step.time, .number = step.number});
    for (const protocol::Mark& mark : timeline.marks)
        detail.lanes.of({LaneKey::Kind::Marks}).push_back(spanOf({}, mark.time, 0, mark.text));
    for (const protocol::OutOfMemory& failure : timeline.failures)
        detail.lanes.of({LaneKey::Kind::Failures}).push_back(placeFailure(failure));
}

void addSamples(const protocol::Timeline& timeline, TimelineDetail& detail) {
    for (const protocol::CounterSample& sample : timeline.counters) {
        // Infinities and NaN have no place on a curve.
        if (!std::isfinite(sample.value)) continue;
        detail.counters.of(sample.name).push_back({sample.time, sample.value});
    }
    for (const protocol::Reservation& change : timeline.reservations)
        detail.reservations.of(change.pool)
            .push_back({change.time, static_cast<double>(change.bytes)});
    for (const protocol::DeviceSnapshot& snapshot : timeline.snapshots)
        detail.snapshots.of(snapshot.device).push_back(snapshot);
    detail.resident = timeline.resident;
}

}  // namespace

std::vector<SiteIndex> resolve(protocol::MemoryBatch& batch, const Catalog& catalog) {
    std::vector<SiteIndex> sites = indexesOf(batch.sites, catalog.siteIds);
    require(std::ranges::count(sites, 0U) == 0, "a block has no site");
    const std::vector<ThreadIndex> threads = indexesOf(batch.threads, catalog.threadIds);
    for (MemoryEvent& event : batch.events) {
        event.site = sites[event.site];
        event.thread = threads[event.thread];
    }
    return sites;
}

std::pair<LaneKey, SpanRun> placeZone(const protocol::Zone& zone) {
    return {{.owner = zone.thread, .row = std::min(zone.depth, kLastRow)},
            spanOf(Span::Kind::Zone, zone.start, zone.duration, zone.name, zone.allocatedBytes)};
}

SpanRun placeFailure(const protocol::OutOfMemory& failure) {
    return {
        .begin = failure.time, .end = failure.time, .bytes = failure.bytes, .number = failure.pool};
}

std::vector<Sample> samplesOf(std::span<const protocol::DeviceSnapshot> snapshots,
                              DeviceFigure figure) {
    std::vector<Sample> samples;
    samples.reserve(snapshots.size());
    for (const protocol::DeviceSnapshot& snapshot : snapshots)
        samples.push_back({snapshot.time, figureOf(snapshot, figure)});
    return samples;
}

TimelineDetail detailOf(const Records& records) {
    TimelineDetail detail;
    addSpans(records, detail);
    addInstants(records.timeline, detail);
    addSamples(records.timeline, detail);
    finish(detail);
    return detail;
}

}  // namespace tidemark::server

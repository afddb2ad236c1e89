#include "server/store/details.hpp"

#include <cmath>

#include "server/store/checks.hpp"

namespace tidemark::server {
namespace {

// Zones nested deeper share the last row.
constexpr std::uint32_t kLastRow = 255;

std::vector<std::uint32_t> indexesOf(const std::vector<protocol::Id>& ids, const IdMap& map) {
    std::vector<std::uint32_t> indexes(ids.size());
    std::ranges::transform(ids, indexes.begin(), [&](protocol::Id id) { return map.at(id); });
    return indexes;
}

SpanRun spanOf(Span::Kind kind, Time start, Time duration) {
    require(duration >= 0, "a span ends before it starts");
    const Time end = checkedTime(checkedTime(start) + checkedTime(duration));
    return {.begin = start, .end = end, .kind = kind};
}

SpanRun instantAt(Time time) { return {.begin = checkedTime(time), .end = time}; }

void finish(TimelineDetail& detail) {
    for (const auto& [key, spans] : detail.lanes) {
        if (!std::ranges::is_sorted(spans, {}, &SpanRun::begin))
            std::ranges::stable_sort(detail.lanes.of(key), {}, &SpanRun::begin);
        detail.items += spans.size();
    }
    for (const auto& [name, samples] : detail.counters) detail.items += samples.size();
    for (const auto& [pool, samples] : detail.reservations) detail.items += samples.size();
}

void addSamples(const protocol::Timeline& timeline, const Catalog& catalog,
                TimelineDetail& detail) {
    for (const protocol::CounterSample& sample : timeline.counters) {
        // Infinities and NaN have no place on a curve.
        if (!std::isfinite(sample.value)) continue;
        detail.counters.of(catalog.textIds.at(sample.name))
            .push_back({checkedTime(sample.time), sample.value});
    }
    for (const protocol::Reservation& change : timeline.reservations) {
        require(catalog.hasPool(change.pool), "an undefined pool reserves memory");
        detail.reservations.of(change.pool)
            .push_back({checkedTime(change.time), static_cast<double>(change.bytes)});
    }
}

}  // namespace

void decodeDetail(protocol::ByteView payload, const Catalog& catalog, MemoryDetail& detail) {
    protocol::decodeMemory(payload, detail.batch);
    detail.sites = indexesOf(detail.batch.sites, catalog.siteIds);
    require(std::ranges::count(detail.sites, 0U) == 0, "a block has no site");
    const std::vector<ThreadIndex> threads = indexesOf(detail.batch.threads, catalog.threadIds);
    for (MemoryEvent& event : detail.batch.events) {
        event.site = detail.sites[event.site];
        event.thread = threads[event.thread];
    }
}

std::pair<LaneKey, SpanRun> placeZone(const protocol::Zone& zone, const Catalog& catalog) {
    SpanRun span = spanOf(Span::Kind::Zone, zone.start, zone.duration);
    span.name = catalog.textIds.at(zone.name);
    span.bytes = zone.allocatedBytes;
    return {{.owner = catalog.threadIds.at(zone.thread), .row = std::min(zone.depth, kLastRow)},
            span};
}

TimelineDetail detailOf(const protocol::Timeline& timeline, const Catalog& catalog) {
    TimelineDetail detail;
    for (const protocol::Zone& zone : timeline.zones) {
        const auto [key, span] = placeZone(zone, catalog);
        detail.lanes.of(key).push_back(span);
    }
    for (const protocol::Wait& wait : timeline.waits)
        detail.lanes.of({.kind = LaneKey::Kind::Waits, .owner = catalog.threadIds.at(wait.thread)})
            .push_back(spanOf(Span::Kind::Wait, wait.start, wait.duration));
    for (const protocol::Step& step : timeline.steps)
        detail.lanes.of({LaneKey::Kind::Steps}).emplace_back(instantAt(step.time)).stepNumber =
            step.number;
    for (const protocol::Mark& mark : timeline.marks)
        detail.lanes.of({LaneKey::Kind::Marks}).emplace_back(instantAt(mark.time)).name =
            catalog.textIds.at(mark.text);
    addSamples(timeline, catalog, detail);
    finish(detail);
    return detail;
}

TimelineDetail detailOf(const protocol::Gpu& gpu, const Catalog& catalog) {
    TimelineDetail detail;
    for (const protocol::GpuWork& work : gpu.work) {
        const bool copy = work.kind == protocol::GpuWorkKind::Copy;
        SpanRun span =
            spanOf(copy ? Span::Kind::Copy : Span::Kind::Kernel, work.start, work.duration);
        span.name = catalog.textIds.at(work.name);
        span.bytes = work.bytes;
        detail.lanes.of({LaneKey::Kind::Gpu, work.device, work.stream}).push_back(span);
    }
    finish(detail);
    return detail;
}

}  // namespace tidemark::server

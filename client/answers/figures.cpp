#include "client/answers/figures.hpp"

#include <algorithm>

#include "client/text/csv.hpp"

namespace tidemark::client {

using namespace protocol;

namespace {

double ratioOf(double part, double whole) { return whole > 0 ? part / whole : 0; }

tidemark_totals totalsSince(const Totals& before, const Totals& now, std::uint64_t peak,
                            Time elapsed) {
    const std::uint64_t allocations = now.allocations - before.allocations;
    const std::uint64_t frees = now.frees - before.frees;
    const double freesPerAllocation =
        ratioOf(static_cast<double>(frees), static_cast<double>(allocations));
    const auto growth = static_cast<std::int64_t>(now.liveBytes() - before.liveBytes());
    return {.live_bytes = now.liveBytes(),
            .live_blocks = now.liveCount(),
            .peak_bytes = peak,
            .allocations = allocations,
            .frees = frees,
            .allocated_bytes = now.allocatedBytes - before.allocatedBytes,
            .freed_bytes = now.freedBytes - before.freedBytes,
            .mean_lifetime_ns = static_cast<Time>(
                ratioOf(now.lifetimeSumNs - before.lifetimeSumNs, static_cast<double>(frees))),
            .frees_per_allocation = freesPerAllocation,
            .leak_rate = frees >= allocations ? 0 : 1 - freesPerAllocation,
            .growth_bytes_per_second =
                ratioOf(static_cast<double>(growth), static_cast<double>(elapsed) / 1e9)};
}

}  // namespace

void Figures::reset() {
    resetAt_ = now_;
    totalAtReset_ = liveSet_.total();
    liveSet_.peakSinceReset() = totalAtReset_.liveBytes();
    for (Pool& pool : liveSet_.pools()) {
        pool.atReset = liveSet_.ledger().pool(pool.definition.id);
        pool.peakSinceReset = pool.atReset.liveBytes();
    }
    liveSet_.window().clear();
    stream_.restartTally();
    for (auto& [name, counter] : counters_) counter.sinceReset.reset();
}

tidemark_totals Figures::totals(std::string_view pool) const {
    tidemark_totals totals{};
    if (pool.empty())
        totals = totalsSince(totalAtReset_, liveSet_.total(), liveSet_.peakSinceReset(),
                             now_ - resetAt_);
    for (const Pool& each : liveSet_.pools()) {
        if (each.definition.name == pool)
            totals = totalsSince(each.atReset, liveSet_.ledger().pool(each.definition.id),
                                 each.peakSinceReset, now_ - resetAt_);
        if (each.smallestExactBytes != 0 && (pool.empty() || each.definition.name == pool))
            totals.estimated = 1;
    }
    totals.lost_events = stream_.tally().counts().lostEvents;
    for (const Loss& loss : stream_.timeline().losses) totals.lost_events += loss.events;
    return totals;
}

std::vector<std::string_view> Figures::poolNames() const {
    std::vector<std::string_view> names;
    for (const Pool& pool : liveSet_.pools())
        if (pool.hasHadBlock) names.push_back(pool.definition.name);
    return names;
}

Answer Figures::pools() const {
    RowWriter<tidemark_pool_totals, 1> rows;
    for (const std::string_view name : poolNames()) rows.add({name}, {.totals = totals(name)});
    return rows.finish();
}

std::string_view Figures::poolOf(Index site) const {
    return liveSet_.pool(dictionary_.siteAt(site).pool).definition.name;
}

std::array<std::string_view, 3> Figures::textsOf(Index site) const {
    const SiteKey& key = dictionary_.siteAt(site);
    return {poolOf(site), dictionary_.textAt(key.label), dictionary_.textAt(key.owner)};
}

std::uint32_t Figures::weightOf(Index site) const {
    return dictionary_.traitsAt(dictionary_.siteAt(site).traits).counting.weight;
}

std::string_view Figures::labelOf(const EventWindow::Event& event) const {
    return dictionary_.textAt(event.freeLabel != 0 ? event.freeLabel
                                                   : dictionary_.siteAt(event.site).label);
}

Answer Figures::liveBlocks(std::string_view pool) const {
    std::vector<std::tuple<Time, BlockId, const LiveEntry*>> blocks;
    for (const Pool& each : liveSet_.pools())
        if (pool.empty() || each.definition.name == pool)
            each.live.forEach([&](const LiveEntry& block) {
                blocks.emplace_back(each.firstBlockOf(block).start, block.id, &block);
            });
    std::ranges::sort(blocks);
    RowWriter<tidemark_block, 3> rows;
    for (const auto& [start, id, block] : blocks)
        rows.add(textsOf(block->site), {.address = block->address,
                                        .size = block->size,
                                        .start_ns = start,
                                        .lifetime_ns = now_ - start,
                                        .weight = weightOf(block->site)});
    return rows.finish();
}

Answer Figures::freedBlocks(std::string_view pool) const {
    RowWriter<tidemark_block, 3> rows;
    liveSet_.window().forEach([&](std::uint64_t /*sequence*/, const EventWindow::Event& event) {
        if (!event.isFree() || !(pool.empty() || poolOf(event.site) == pool)) return;
        rows.add(textsOf(event.site), {.address = event.address,
                                       .size = event.size,
                                       .start_ns = event.blockStart,
                                       .lifetime_ns = event.time - event.blockStart,
                                       .weight = weightOf(event.site)});
    });
    return rows.finish();
}

Answer Figures::events(std::string_view pool, std::size_t last) const {
    std::vector<std::pair<std::uint64_t, const EventWindow::Event*>> chosen;
    liveSet_.window().forEach([&](std::uint64_t sequence, const EventWindow::Event& event) {
        if (pool.empty() || poolOf(event.site) == pool) chosen.emplace_back(sequence, &event);
    });
    RowWriter<tidemark_event, 2> rows;
    for (const auto& [sequence, event] : std::span(chosen).last(std::min(last, chosen.size())))
        rows.add({poolOf(event->site), labelOf(*event)},
                 {.sequence = sequence,
                  .time_ns = event->time,
                  .address = event->address,
                  .size = event->size,
                  .pool_bytes_after = event->poolBytesAfter,
                  .total_bytes_after = event->totalBytesAfter,
                  .is_free = event->isFree(),
                  .weight = weightOf(event->site)});
    return rows.finish();
}

std::vector<Figures::Zone> Figures::zoneTotals() const {
    const std::vector<ZoneTotals> all = stream_.recentTally().zones();
    std::set<Id> ids;
    for (const ZoneTotals& totals : all) ids.insert(totals.name);
    std::map<Id, Index> names = dictionary_.textsWithIds(ids);
    std::vector<Zone> zones;
    zones.reserve(all.size());
    for (const ZoneTotals& totals : all)
        zones.push_back({dictionary_.textAt(names[totals.name]), totals});
    std::ranges::sort(zones, {},
                      [](const Zone& zone) { return std::pair(-zone.totals.total, zone.name); });
    return zones;
}

Answer Figures::zones() const {
    RowWriter<tidemark_zone_totals, 1> rows;
    for (const auto& [name, zone] : zoneTotals())
        rows.add({name},
                 {nullptr, zone.count, zone.total, zone.total / static_cast<Time>(zone.count),
                  zone.min, zone.max, zone.allocatedBytes, zone.freedBytes, zone.peakBytes});
    return rows.finish();
}

Answer Figures::metrics() const {
    const std::vector<MetricTotals> all = stream_.recentTally().metrics();
    std::set<Id> ids;
    for (const MetricTotals& metric : all) ids.insert({metric.zone, metric.name});
    std::map<Id, Index> names = dictionary_.textsWithIds(ids);
    RowWriter<tidemark_metric_totals, 2> rows;
    for (const MetricTotals& metric : all)
        rows.add({dictionary_.textAt(names[metric.zone]), dictionary_.textAt(names[metric.name])},
                 {nullptr, nullptr, metric.count, metric.sum, metric.min, metric.max});
    return rows.finish();
}

std::map<std::string_view, double> Figures::counterValues() const {
    std::map<std::string_view, double> values;
    for (const auto& [name, counter] : counters_)
        if (counter.sinceReset) values.emplace(dictionary_.textAt(name), *counter.sinceReset);
    return values;
}

Answer Figures::counters() const {
    RowWriter<tidemark_counter_value, 1> rows;
    for (const auto& [name, value] : counterValues()) rows.add({name}, {nullptr, value});
    return rows.finish();
}

std::string Figures::timelineCsv() const {
    std::string text(csv::kTimelineHeader);
    liveSet_.window().forEach([&](std::uint64_t /*sequence*/, const EventWindow::Event& event) {
        if (dictionary_.siteAt(event.site).container != 0) return;
        const std::string_view label = labelOf(event);
        csv::appendTimelineRow(text, event.time, event.isFree(), event.size,
                               label.empty() ? poolOf(event.site) : label);
    });
    return text;
}

std::string Figures::zonesCsv() const {
    std::string text(csv::kZonesHeader);
    for (const auto& [name, totals] : zoneTotals()) csv::appendZoneRow(text, name, totals);
    return text;
}

}  // namespace tidemark::client

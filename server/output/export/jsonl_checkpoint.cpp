#include "protocol/tables.hpp"
#include "server/output/export/jsonl_lines.hpp"

namespace tidemark::server {
namespace {

template <class T>
T contentsAt(const Capture& capture, const ChunkRef& chunk) {
    return protocol::decode<T>(capture.reader->payload(chunk));
}

void addHolding(JsonWriter& json, std::string_view key, const protocol::Holding& holding) {
    json.key(key).open('[');
    for (const std::uint64_t value : {holding.count, holding.bytes, holding.lentBytes})
        json.value(value);
    json.close(']');
}

void addTotals(Fields& out, const protocol::Totals& totals) {
    out.number("allocations", totals.allocations);
    out.number("frees", totals.frees);
    out.number("allocated_bytes", totals.allocatedBytes);
    out.number("freed_bytes", totals.freedBytes);
    out.number("peak_bytes", totals.peakBytes);
    out.signedNumber("peak_time", totals.peakTime);
    out.real("lifetime_sum_ns", totals.lifetimeSumNs);
    out.number("nested_bytes", totals.nestedBytes);
    out.number("nested_bytes_at_peak", totals.nestedBytesAtPeak);
    out.number("earlier_blocks", totals.earlierBlocks);
    out.number("earlier_bytes", totals.earlierBytes);
}

void addCounts(Fields& out, const protocol::EventCounts& counts) {
    out.json().key("counts").open('{');
    out.number("steps", counts.steps);
    out.number("marks", counts.marks);
    out.number("accesses", counts.accesses);
    out.number("unmatched_accesses", counts.unmatchedAccesses);
    out.number("kernels", counts.kernels);
    out.number("copies", counts.copies);
    out.number("memsets", counts.memsets);
    out.number("waits", counts.waits);
    out.signedNumber("wait_time", counts.waitTime);
    out.number("lost_events", counts.lostEvents);
    out.number("failures", counts.failures);
    describeUncounted(out, counts);
    out.json().close('}');
}

template <class Record, class AddFields>
void addList(Fields& out, std::string_view key, const std::vector<Record>& records,
             const AddFields& addFields) {
    out.json().key(key).open('[');
    for (const Record& record : records) {
        out.json().open('{');
        addFields(record);
        out.json().close('}');
    }
    out.json().close(']');
}

void addSums(Fields& out, const protocol::CheckpointEnd& end) {
    const IdMap& texts = out.catalog().textIds;
    addList(out, "zones", end.zones, [&](const protocol::ZoneTotals& zone) {
        if (zone.name != 0) out.knownText("name", texts.at(zone.name));
        out.number("count", zone.count);
        out.signedNumber("total", zone.total);
        out.signedNumber("min", zone.min);
        out.signedNumber("max", zone.max);
        out.number("allocated_bytes", zone.allocatedBytes);
        out.number("freed_bytes", zone.freedBytes);
        out.number("peak_bytes", zone.peakBytes);
    });
    addList(out, "metrics", end.metrics, [&](const protocol::MetricTotals& metric) {
        out.knownText("zone", texts.at(metric.zone));
        if (metric.name != 0) out.knownText("name", texts.at(metric.name));
        out.number("count", metric.count);
        out.real("sum", metric.sum);
        out.real("min", metric.min);
        out.real("max", metric.max);
    });
    addList(out, "reserved", end.reserved, [&](const protocol::PoolReserved& reserved) {
        out.pool(reserved.pool);
        out.number("bytes", reserved.bytes);
        out.number("peak_bytes", reserved.peakBytes);
    });
}

void addOutlineRun(Fields& out, const protocol::OutlineRun& run) {
    if (run.scope == protocol::ScopeKind::Place) out.signedNumber("device", run.key);
    if (run.scope == protocol::ScopeKind::Pool) out.pool(static_cast<PoolId>(run.key));
    out.signedNumber("begin", run.begin);
    out.signedNumber("end", run.end);
    out.number("min", run.min);
    out.number("max", run.max);
    out.number("last", run.last);
}

void addEnd(Fields& out, const protocol::CheckpointEnd& end) {
    out.json().key("total").open('{');
    addTotals(out, end.total);
    out.json().close('}');
    addList(out, "places", end.places, [&](const protocol::Totals& totals) {
        out.signedNumber("device", totals.key);
        addTotals(out, totals);
    });
    addList(out, "pools", end.pools, [&](const protocol::Totals& totals) {
        out.pool(static_cast<PoolId>(totals.key));
        addTotals(out, totals);
    });
    addCounts(out, end.counts);
    addSums(out, end);

    const protocol::Timeline events = resolve(Records{{.openZones = end.openZones,
                                                       .anomalies = end.anomalies,
                                                       .snapshots = end.snapshots,
                                                       .failures = end.failures,
                                                       .notices = end.notices}},
                                              out.catalog())
                                          .timeline;
    const auto addEvent = [&](const Event& event) { describe(out, event); };
    addList(out, "anomalies", events.anomalies, addEvent);
    addList(out, "open_zones", events.openZones, addEvent);
    addList(out, "snapshots", events.snapshots, addEvent);
    addList(out, "failures", events.failures, addEvent);
    addList(out, "notices", events.notices, addEvent);
    addList(out, "outline", end.outline,
            [&](const protocol::OutlineRun& run) { addOutlineRun(out, run); });
}

void addLiveBlock(Fields& out, const protocol::LiveBlock& block) {
    out.number("id", block.id);
    out.signedNumber("time", block.start);
    out.address(block.address);
    out.number("size", block.size);
    out.number("site", out.catalog().siteIds.at(block.site));
    out.thread(out.catalog().threadIds.at(block.thread));
}

void addSiteState(Fields& out, const protocol::SiteState& state) {
    out.number("site", out.catalog().siteIds.at(state.site));
    out.number("allocations", state.allocations);
    out.number("allocated_bytes", state.allocatedBytes);
    addHolding(out.json(), "live", state.live);
    addHolding(out.json(), "at_total_peak", state.atTotalPeak);
    addHolding(out.json(), "at_place_peak", state.atPlacePeak);
    addHolding(out.json(), "at_pool_peak", state.atPoolPeak);
}

}  // namespace

protocol::EventCounts writeCheckpointLines(JsonLines& lines, const Capture& capture,
                                           const CheckpointRef& checkpoint) {
    const Resumption& resumption = *checkpoint.resumption;
    lines.write("checkpoint", [&](Fields& out) {
        out.signedNumber("time", resumption.start.time);
        out.number("next_block", resumption.start.nextBlock);
        out.number("live_blocks", resumption.start.liveBlocks);
    });
    for (const ChunkRef& chunk : checkpoint.liveBlocks)
        for (const auto& block : contentsAt<protocol::LiveBlocks>(capture, chunk).blocks)
            lines.write("live", [&](Fields& out) { addLiveBlock(out, block); });
    for (const ChunkRef& chunk : resumption.siteStates)
        for (const auto& state : contentsAt<protocol::SiteStates>(capture, chunk).sites)
            lines.write("site_state", [&](Fields& out) { addSiteState(out, state); });
    const auto end = contentsAt<protocol::CheckpointEnd>(capture, resumption.end);
    lines.write("checkpoint_end", [&](Fields& out) { addEnd(out, end); });
    return end.counts;
}

}  // namespace tidemark::server

#include "server/source/import/formats/record_fields.hpp"

#include <algorithm>
#include <utility>

#include "server/model/resident.hpp"
#include "server/model/resident_names.hpp"
#include "server/source/import/syntax/fault.hpp"
#include "server/source/import/syntax/limits.hpp"
#include "server/source/import/syntax/words.hpp"

namespace tidemark::server::importing {
namespace {

protocol::Holding holdingOf(const Value& list) {
    const std::vector<Value> parts = list.items();
    if (parts.empty()) return {};
    if (parts.size() != 3) fail("'{}' is not [count, bytes, lent_bytes]", list.name());
    return {parts[0].count(), parts[1].count(), parts[2].count()};
}

protocol::EventCounts eventCountsOf(const Value& record) {
    protocol::EventCounts counts{.steps = record["steps"].countOr(0),
                                 .marks = record["marks"].countOr(0),
                                 .accesses = record["accesses"].countOr(0),
                                 .kernels = record["kernels"].countOr(0),
                                 .copies = record["copies"].countOr(0),
                                 .waits = record["waits"].countOr(0),
                                 .waitTime = record["wait_time"].integerOr(0),
                                 .lostEvents = record["lost_events"].countOr(0),
                                 .memsets = record["memsets"].countOr(0),
                                 .failures = record["failures"].countOr(0),
                                 .unmatchedAccesses = record["unmatched_accesses"].countOr(0)};
    addUncounted(record, counts);
    return counts;
}

protocol::HolderNumber holderNumberOf(const Value& value) {
    if (!std::in_range<protocol::HolderNumber>(value.count()))
        failAtLimit(excerpt(value.name()), "{} holders",
                    std::numeric_limits<protocol::HolderNumber>::max());
    return value.count();
}

double realOrZero(const Value& value) { return value ? value.real() : 0; }

template <class Read>
auto listOf(const Value& list, Read read) {
    std::vector<decltype(read(list))> rows;
    for (const Value& item : list.items()) rows.push_back(read(item));
    if (rows.size() > protocol::kMaxRows)
        failAtLimit(excerpt(list.name()), "{} items", protocol::kMaxRows);
    return rows;
}

ResidentKind residentKindOf(const Value& value) {
    const std::string word = keyword(value.required().text());
    for (const ResidentKindNames& names : kResidentKindNames)
        if (keyword(names.key) == word) return names.kind;
    fail("'{}' is {}, which is no part of resident memory", value.name(), excerpt(value.text()));
}

template <class Record>
Record checkedResident(Record record) {
    try {
        checkResident(record);
    } catch (const protocol::FormatError& error) {
        fail("{}", error.what());
    }
    return record;
}

}  // namespace

Time RecordFields::time(const Value& record, Time duration) {
    if (const Value written = record["time"]) lastTime_ = clock_.of(written.scaled(0));
    return builder_.checkedTime(lastTime_, duration);
}

protocol::Zone RecordFields::zone(const Value& record) {
    const Time duration = record["duration"].integerOr(0);
    return {time(record, duration),
            duration,
            names_.threadOrMain(record["thread"]),
            names_.text(record["name"]),
            names_.detail(record["depth"]).number<std::uint32_t>(),
            record["allocated_bytes"].countOr(0),
            record["freed_bytes"].countOr(0),
            record["peak_bytes"].countOr(0)};
}

protocol::GpuWork RecordFields::gpuWork(protocol::GpuWorkKind kind, const Value& record) {
    const Time duration = record["duration"].integerOr(0);
    const Decoration details = names_.detail(record);
    const Decoration launch = details["launch"];
    const auto launchTime = ifReadable(
        builder_, [&] { return builder_.checkedTime(clock_.of(launch["time"].number<Time>())); });
    return {kind,
            details["device"].number<std::int32_t>(),
            details["stream"].handle(),
            names_.text(record["name"]),
            time(record, duration),
            duration,
            details["bytes"].number(),
            details["correlation"].handle(),
            extentOf(details["grid"]),
            extentOf(details["block"]),
            {launchTime.value_or(0), names_.thread(launch["thread"].value()),
             names_.stack(launch["stack"].value()), names_.text(launch["zone"].value())}};
}

protocol::DeviceSnapshot RecordFields::snapshot(const Value& record) {
    if (deviceOf(record["device"]) < 0) fail("a snapshot's 'device' is negative");
    return {time(record),
            deviceOf(record["device"]),
            record["free_bytes"].countOr(0),
            record["total_bytes"].countOr(0),
            record["recorded_bytes"].countOr(0),
            record["reserved_bytes"].countOr(0),
            record["allocated_bytes"].countOr(0),
            record["peak_reserved_bytes"].countOr(0),
            record["peak_allocated_bytes"].countOr(0)};
}

protocol::OutOfMemory RecordFields::failure(const Value& record) {
    return {time(record),
            names_.thread(record["thread"]),
            names_.pool(record["pool"]),
            names_.stack(record["stack"]),
            record["bytes"].count(),
            record["live_bytes"].countOr(0),
            record["reserved_bytes"].countOr(0),
            record["device_free_bytes"].countOr(0),
            record["device_total_bytes"].countOr(0)};
}

protocol::Anomaly RecordFields::anomaly(const Value& record) {
    const std::size_t kind =
        choiceOf(record["kind"].required(),
                 {"unmatched_free", "doubled_address", "impossible_size", "unmatched_scope_end",
                  "ignored_pool_declaration", "impossible_time"});
    return {static_cast<protocol::AnomalyKind>(kind),
            time(record),
            record["pool"] ? names_.pool(record["pool"]) : 0,
            names_.detail(record["address"]).handle(),
            names_.stack(record["stack"]),
            names_.stack(record["earlier_stack"]),
            record["count"].countOr(1)};
}

protocol::Notice RecordFields::notice(const Value& record) {
    return {time(record), bytesOf(names_.detail(record["text"])).substr(0, kMaxNoticeBytes),
            static_cast<protocol::NoticeKind>(
                choiceOf(record["kind"], {"remark", "missed", "killed"}))};
}

protocol::ScanInfo RecordFields::scanInfo(const Value& record) {
    const Time pause = record["pause"].integerOr(0);
    return {time(record, pause),
            pause,
            static_cast<protocol::ScanMoment>(
                choiceOf(record["moment"].required(), {"request", "before_teardown", "exit"})),
            record["next_block"].count(),
            bytesOf(names_.detail(record["failure"])).substr(0, kMaxNoticeBytes),
            bytesOf(names_.detail(record["doubt"])).substr(0, kMaxNoticeBytes)};
}

protocol::Holder RecordFields::holder(const Value& record) {
    return {record["parent"] ? holderNumberOf(record["parent"]) : 0,
            static_cast<protocol::Reach>(
                choiceOf(record["reach"], {"reachable", "lost", "lost_indirectly"})),
            record["cycle"].flag(),
            bytesOf(names_.detail(record["name"])).substr(0, kMaxHolderNameBytes),
            bytesOf(names_.detail(record["where"])).substr(0, kMaxHolderNameBytes),
            record["site"] ? names_.site(record["site"]).id : 0,
            record["count"].countOr(0),
            record["bytes"].countOr(0)};
}

protocol::HeldShare RecordFields::heldShare(const Value& record) {
    return {holderNumberOf(record["holder"]), names_.site(record["site"]).id,
            record["count"].countOr(0), record["bytes"].countOr(0)};
}

protocol::HeldRun RecordFields::heldRun(const Value& record) {
    return {record["first"].count(), holderNumberOf(record["holder"])};
}

ResidentSample RecordFields::residentSample(const Value& record) {
    ResidentSample sample{time(record)};
    for (const ResidentKindNames& names : kResidentKindNames)
        sample[names.kind] = record[names.key].countOr(0);
    // What the parts leave of the total is unexplained.
    const std::uint64_t parts = checkedResident(sample).total();
    const std::uint64_t total = record["bytes"].countOr(parts);
    if (total < parts) fail("the parts of resident memory add up to more than 'bytes'");
    sample[ResidentKind::Unexplained] += total - parts;
    return checkedResident(sample);
}

ResidentBreakdown RecordFields::residentBreakdown(const Value& record) {
    const auto part = [&](const Value& item) -> protocol::ResidentPart {
        return {residentKindOf(item["kind"]), bytesOf(names_.detail(item["name"])),
                item["bytes"].count()};
    };
    const auto pin = [&](const Value& item) -> protocol::PinningSite {
        return {names_.site(item["site"]).id, item["count"].countOr(0), item["bytes"].countOr(0),
                item["free_bytes"].countOr(0)};
    };
    const auto copied = [&](const Value& item) -> protocol::CopiedSite {
        return {names_.site(item["site"]).id, item["count"].countOr(0), item["bytes"].countOr(0),
                item["copied_bytes"].countOr(0)};
    };
    using enum ResidentMoment;
    const std::size_t moment =
        choiceOf(record["moment"].required(),
                 {keyOf(Peak), keyOf(Last), keyOf(MostFree), keyOf(MostCopied)});
    protocol::ResidentInfo info{
        .time = time(record),
        .moment = static_cast<ResidentMoment>(moment),
        .isEstimate = record["estimated"].flag(),
        .ownBytes = record["own_bytes"].countOr(0),
        .swapBytes = record["swap_bytes"].countOr(0),
        .limitBytes = record["limit_bytes"].countOr(0),
        .endsInOomKill = record["oom_killed"].flag(),
        .releasableBytes = record["releasable_bytes"].countOr(0),
        .pinnedBytes = record["pinned_bytes"].countOr(0),
        .duration = record["duration"].integerOr(0),
        .allocator = bytesOf(names_.detail(record["allocator"])),
        .arenas = names_.detail(record["arenas"]).number<std::uint32_t>(),
        .copiedBytes = record["copied_bytes"].countOr(0),
        .copiers = names_.detail(record["children"]).number<std::uint32_t>()};
    return checkedResident(ResidentBreakdown{std::move(info), listOf(record["parts"], part),
                                             listOf(record["pins"], pin),
                                             listOf(record["copies"], copied)});
}

protocol::SiteState RecordFields::siteState(const Value& record) {
    return {names_.site(record["site"]).id,       record["allocations"].countOr(0),
            record["allocated_bytes"].countOr(0), holdingOf(record["live"]),
            holdingOf(record["at_total_peak"]),   holdingOf(record["at_place_peak"]),
            holdingOf(record["at_pool_peak"])};
}

protocol::Totals RecordFields::totals(const Value& record, std::int32_t key) {
    return {key,
            record["allocations"].countOr(0),
            record["frees"].countOr(0),
            record["allocated_bytes"].countOr(0),
            record["freed_bytes"].countOr(0),
            record["peak_bytes"].countOr(0),
            builder_.checkedTime(record["peak_time"].integerOr(0)),
            realOrZero(record["lifetime_sum_ns"]),
            record["nested_bytes"].countOr(0),
            record["nested_bytes_at_peak"].countOr(0),
            record["earlier_blocks"].countOr(0),
            record["earlier_bytes"].countOr(0)};
}

std::vector<protocol::OutlineRun> RecordFields::outline(const Value& list) {
    std::vector<protocol::OutlineRun> runs = listOf(list, [&](const Value& item) {
        protocol::OutlineRun run{.begin = builder_.checkedTime(item["begin"].integerOr(0)),
                                 .end = builder_.checkedTime(item["end"].integerOr(0)),
                                 .min = item["min"].countOr(0),
                                 .max = item["max"].countOr(0),
                                 .last = item["last"].countOr(0)};
        if (item["pool"]) {
            run.scope = protocol::ScopeKind::Pool;
            run.key = static_cast<std::int32_t>(names_.pool(item["pool"]));
        } else if (item["device"]) {
            run.scope = protocol::ScopeKind::Place;
            run.key = deviceOf(item["device"]);
        }
        return run;
    });
    // Pools may have other ids than they had in the exported capture.
    std::ranges::stable_sort(
        runs, {}, [](const protocol::OutlineRun& run) { return std::pair(run.scope, run.key); });
    return runs;
}

protocol::CheckpointEnd RecordFields::checkpointEnd(const Value& record) {
    const auto place = [&](const Value& item) { return totals(item, deviceOf(item["device"])); };
    const auto pool = [&](const Value& item) {
        return totals(item, static_cast<std::int32_t>(names_.pool(item["pool"])));
    };
    const auto zoneTotals = [&](const Value& item) -> protocol::ZoneTotals {
        return {names_.text(item["name"]),      item["count"].countOr(0),
                item["total"].integerOr(0),     item["min"].integerOr(0),
                item["max"].integerOr(0),       item["allocated_bytes"].countOr(0),
                item["freed_bytes"].countOr(0), item["peak_bytes"].countOr(0)};
    };
    const auto reserved = [&](const Value& item) -> protocol::PoolReserved {
        return {names_.pool(item["pool"]), item["bytes"].countOr(0), item["peak_bytes"].countOr(0)};
    };
    const auto metric = [&](const Value& item) -> protocol::MetricTotals {
        return {names_.text(item["zone"]), names_.text(item["name"]), item["count"].countOr(0),
                realOrZero(item["sum"]),   realOrZero(item["min"]),   realOrZero(item["max"])};
    };
    return {totals(record["total"], 0),
            listOf(record["places"], place),
            listOf(record["pools"], pool),
            eventCountsOf(record["counts"]),
            listOf(record["zones"], zoneTotals),
            listOf(record["anomalies"], [&](const Value& item) { return anomaly(item); }),
            listOf(record["reserved"], reserved),
            listOf(record["open_zones"], [&](const Value& item) { return zone(item); }),
            listOf(record["metrics"], metric),
            listOf(record["snapshots"], [&](const Value& item) { return snapshot(item); }),
            listOf(record["failures"], [&](const Value& item) { return failure(item); }),
            listOf(record["notices"], [&](const Value& item) { return notice(item); }),
            outline(record["outline"])};
}

}  // namespace tidemark::server::importing

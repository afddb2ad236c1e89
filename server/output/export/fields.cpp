#include "server/output/export/fields.hpp"
#include "server/base/format.hpp"
#include "server/model/resident_names.hpp"

namespace tidemark::server {
namespace {

// Each in the order of its enumeration.
constexpr std::array kWorkKinds{"kernel", "copy", "memset"};
constexpr std::array kAccessKinds{"use", "read", "write", "possible"};
constexpr std::array kGapKinds{"joined_late", "skipped", "damaged", "lost", "trimmed"};
constexpr std::array kNoticeKinds{"remark", "missed", "killed"};
constexpr std::array kOrigins{"unknown", "linked", "run", "import", "imported_window"};
constexpr std::array kBlockTypes{"alloc", "keep", "live", "free", "free", "free"};
constexpr std::array<const char*, protocol::kAnomalyKinds> kAnomalyKindNames{
    "unmatched_free",      "doubled_address",          "impossible_size",
    "unmatched_scope_end", "ignored_pool_declaration", "impossible_time"};
constexpr std::array<const char*, std::variant_size_v<Event>> kEventTypes{
    "zone",   "zone", "metric",   "counter",       "step",    "mark",
    "access", "free", "snapshot", "out_of_memory", "notice",  "reserved",
    "wait",   "loss", "anomaly",  "kernel",        "resident"};

template <class Names, class Kind>
std::string_view nameIn(const Names& names, Kind kind) {
    return names.at(static_cast<std::size_t>(kind));
}

void addOwn(Fields& out, const protocol::Zone& zone) {
    out.number("depth", zone.depth);
    out.number("allocated_bytes", zone.allocatedBytes);
    out.number("freed_bytes", zone.freedBytes);
    out.number("peak_bytes", zone.peakBytes);
}

void addOwn(Fields& out, const UnendedZone& zone) {
    addOwn(out, static_cast<const protocol::Zone&>(zone));
    out.json().field("open", true);
}

void addOwn(Fields& out, const protocol::ZoneMetric& metric) {
    out.knownText("zone", metric.zone);
    out.real("value", metric.value);
}

void addOwn(Fields& out, const protocol::CounterSample& sample) { out.real("value", sample.value); }
void addOwn(Fields& out, const protocol::Step& step) { out.number("number", step.number); }
void addOwn(Fields& out, const protocol::Mark& mark) { out.knownText("text", mark.text); }
void addOwn(Fields& out, const protocol::Loss& loss) { out.number("events", loss.events); }
void addOwn(Fields& out, const protocol::FreeLabel& label) { out.knownText("label", label.label); }
void addOwn(Fields& out, const protocol::Reservation& now) { out.number("bytes", now.bytes); }
void addOwn(Fields& /*out*/, const protocol::Wait& /*wait*/) {}

void addOwn(Fields& out, const protocol::Notice& notice) {
    out.text("text", notice.text);
    if (notice.kind != protocol::NoticeKind::Remark)
        out.text("kind", nameIn(kNoticeKinds, notice.kind));
}

void addOwn(Fields& out, const protocol::Access& access) {
    out.address(access.address);
    out.number("id", access.block);
    out.text("kind", nameIn(kAccessKinds, access.kind));
    if (access.correlation != 0) out.number("correlation", access.correlation);
}

void addOwn(Fields& out, const protocol::DeviceSnapshot& snapshot) {
    out.signedNumber("device", snapshot.device);
    out.number("free_bytes", snapshot.freeBytes);
    out.number("total_bytes", snapshot.totalBytes);
    out.number("recorded_bytes", snapshot.recordedBytes);
    out.number("reserved_bytes", snapshot.reservedBytes);
    out.number("allocated_bytes", snapshot.allocatedBytes);
    out.number("peak_reserved_bytes", snapshot.peakReservedBytes);
    out.number("peak_allocated_bytes", snapshot.peakAllocatedBytes);
}

void addOwn(Fields& out, const ResidentSample& sample) {
    out.number("bytes", sample.total());
    for (const ResidentKindNames& names : kResidentKindNames)
        if (sample[names.kind] != 0) out.number(names.key, sample[names.kind]);
}

void addOwn(Fields& out, const protocol::OutOfMemory& failure) {
    out.stack("stack", failure.stack);
    out.number("bytes", failure.bytes);
    out.number("live_bytes", failure.liveBytes);
    out.number("reserved_bytes", failure.reservedBytes);
    out.number("device_free_bytes", failure.deviceFreeBytes);
    out.number("device_total_bytes", failure.deviceTotalBytes);
}

void addOwn(Fields& out, const protocol::Anomaly& anomaly) {
    out.text("kind", nameIn(kAnomalyKindNames, anomaly.kind));
    out.number("count", anomaly.count);
    out.address(anomaly.address);
    out.stack("stack", anomaly.stack);
    out.stack("earlier_stack", anomaly.earlierStack);
}

void addExtent(JsonWriter& json, std::string_view key, const protocol::Extent& extent) {
    if (extent.x == 0 && extent.y == 0 && extent.z == 0) return;
    json.key(key).open('[');
    for (const std::uint32_t length : {extent.x, extent.y, extent.z}) json.value(length);
    json.close(']');
}

void addOwn(Fields& out, const protocol::GpuWork& work) {
    out.signedNumber("device", work.device);
    out.number("stream", work.stream);
    if (work.bytes != 0) out.number("bytes", work.bytes);
    if (work.correlation != 0) out.number("correlation", work.correlation);
    addExtent(out.json(), "grid", work.grid);
    addExtent(out.json(), "block", work.block);
    const protocol::Launch& launch = work.launch;
    if (launch.thread == 0 && launch.time == 0) return;
    out.json().key("launch").open('{').field("time", out.shifted(launch.time));
    out.thread(launch.thread);
    out.stack("stack", launch.stack);
    out.knownText("zone", launch.zone);
    out.json().close('}');
}

template <class Record>
void addAll(Fields& out, const Record& record) {
    if constexpr (requires { record.duration; }) {
        out.signedNumber("time", out.shifted(record.start));
        out.signedNumber("duration", record.duration);
    } else {
        out.signedNumber("time", out.shifted(record.time));
    }
    if constexpr (requires { record.name; }) out.knownText("name", record.name);
    if constexpr (requires { record.thread; }) out.thread(record.thread);
    if constexpr (requires { record.pool; }) out.pool(record.pool);
    addOwn(out, record);
}

}  // namespace

void Fields::signedNumber(std::string_view key, std::int64_t value) { json_.field(key, value); }
void Fields::number(std::string_view key, std::uint64_t value) { json_.field(key, value); }
void Fields::real(std::string_view key, double value) { json_.field(key, value); }
void Fields::address(std::uint64_t value) { json_.key("address").hex(value); }

void Fields::text(std::string_view key, std::string_view value) {
    const bool needed = key == "name" || key == "text";
    if (needed || !value.empty()) json_.field(key, value);
}

void Fields::knownText(std::string_view key, protocol::Id text) {
    this->text(key, catalog_.texts[text]);
}

void Fields::pool(PoolId pool) {
    if (catalog_.hasPool(pool)) json_.field("pool", catalog_.pools[pool].name);
}

void Fields::thread(protocol::Id thread) {
    if (thread != 0) number("thread", thread);
}

void Fields::stack(std::string_view key, protocol::Id stack) {
    if (stack != 0) number(key, stack);
}

std::string_view typeOf(const Event& event) {
    const auto* work = std::get_if<protocol::GpuWork>(&event);
    return work != nullptr ? nameIn(kWorkKinds, work->kind) : kEventTypes.at(event.index());
}

std::string_view typeOf(const BlockEvent& event) { return nameIn(kBlockTypes, event.kind); }

void describe(Fields& fields, const Event& event) {
    std::visit([&](const auto& record) { addAll(fields, record); }, event);
}

void describe(Fields& fields, const protocol::Process& process) {
    fields.number("format", 1);
    fields.text("name", process.name);
    fields.number("pid", process.pid);
    fields.text("command_line", process.commandLine);
    fields.text("host", process.host);
    fields.signedNumber("start_unix_ns", process.startUnixNs);
    fields.number("stack_depth", process.stackDepth);
    if (process.forkedFrom != 0) fields.number("forked_from", process.forkedFrom);
    if (process.sampleBytes != 0) fields.number("sample_bytes", process.sampleBytes);
    if (process.rank != protocol::kNoRank) fields.signedNumber("rank", process.rank);
    if (process.keepBytes != 0) fields.number("keep_bytes", process.keepBytes);
    fields.text("origin", nameIn(kOrigins, process.origin));
    if (process.timeUnit != protocol::TimeUnit::Nanoseconds)
        fields.text("time_unit", server::nameOf(process.timeUnit));
    for (const auto& [key, isUnknown] : {std::pair("unknown_blocks", process.unknown.blocks),
                                         {"unknown_turnover", process.unknown.turnover},
                                         {"unknown_lifetimes", process.unknown.lifetimes}})
        if (isUnknown) fields.json().field(key, true);
    fields.json().key("recording_id").hex(process.recordingId);
}

void describe(Fields& fields, const protocol::PoolDef& pool) {
    fields.text("name", pool.name);
    fields.text("kind", protocol::nameOf(pool.kind));
    if (pool.device != protocol::kHost) fields.signedNumber("device", pool.device);
    if (fields.catalog().hasPool(pool.parent))
        fields.text("parent", fields.catalog().pools[pool.parent].name);
}

void describe(Fields& fields, const WalkedGap& gap) {
    fields.text("kind", nameIn(kGapKinds, gap.gap.kind));
    fields.signedNumber("time", fields.shifted(gap.gap.range.begin));
    fields.signedNumber("duration", gap.gap.range.length());
    fields.text("description", gap.gap.description);
    fields.json().field("events_missing", gap.eventsMissing);
}

void describe(Fields& fields, const ResidentBreakdown& breakdown) {
    const protocol::ResidentInfo& info = breakdown.info;
    JsonWriter& json = fields.json();
    fields.signedNumber("time", info.time);
    fields.text("moment", keyOf(info.moment));
    if (info.isEstimate) json.field("estimated", true);
    if (info.endsInOomKill) json.field("oom_killed", true);
    for (const auto& [key, value] : {std::pair("own_bytes", info.ownBytes),
                                     {"swap_bytes", info.swapBytes},
                                     {"limit_bytes", info.limitBytes},
                                     {"releasable_bytes", info.releasableBytes},
                                     {"pinned_bytes", info.pinnedBytes},
                                     {"arenas", info.arenas},
                                     {"copied_bytes", info.copiedBytes},
                                     {"children", info.copiers}})
        if (value != 0) fields.number(key, value);
    if (info.duration != 0) fields.signedNumber("duration", info.duration);
    fields.text("allocator", info.allocator);
    json.key("parts").objects(breakdown.parts, [&](const protocol::ResidentPart& part) {
        json.field("kind", namesOf(part.kind).key);
        if (!part.name.empty()) json.field("name", part.name);
        json.field("bytes", part.bytes);
    });
    if (!breakdown.copies.empty())
        json.key("copies").objects(breakdown.copies, [&](const protocol::CopiedSite& copied) {
            json.field("site", copied.site);
            json.field("count", copied.count);
            json.field("bytes", copied.bytes);
            json.field("copied_bytes", copied.copiedBytes);
        });
    if (breakdown.pins.empty()) return;
    json.key("pins").objects(breakdown.pins, [&](const protocol::PinningSite& pin) {
        json.field("site", pin.site);
        json.field("count", pin.count);
        json.field("bytes", pin.bytes);
        json.field("free_bytes", pin.freeBytes);
    });
}

bool hasUncounted(const protocol::EventCounts& counts) {
    return (counts.inheritedFrees | counts.pausedAllocations | counts.pausedFrees |
            counts.droppedGpuRecords) != 0;
}

void describeUncounted(Fields& fields, const protocol::EventCounts& counts) {
    fields.number("inherited_frees", counts.inheritedFrees);
    fields.number("paused_allocations", counts.pausedAllocations);
    fields.number("paused_frees", counts.pausedFrees);
    fields.number("dropped_gpu_records", counts.droppedGpuRecords);
}

}  // namespace tidemark::server

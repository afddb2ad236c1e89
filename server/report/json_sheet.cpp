// The recording, and lists of who holds memory.
#include "server/report/json_sheet.hpp"

#include <cmath>
#include <sstream>

#include "server/compare/difference.hpp"
#include "server/leaks/leaks.hpp"
#include "server/report/caveats.hpp"

namespace tidemark::server {
namespace {

std::string_view nameOf(Gap::Kind kind) {
    switch (kind) {
        case Gap::Kind::JoinedLate: return "joined_late";
        case Gap::Kind::Skipped: return "skipped";
        case Gap::Kind::Damaged: return "damaged";
        case Gap::Kind::Lost: return "lost";
    }
    return "unknown";
}

Time meanLifetime(const protocol::Totals& totals) {
    if (totals.frees == 0) return 0;
    return std::llround(totals.lifetimeSumNs / static_cast<double>(totals.frees));
}

void writeProcess(JsonWriter& json, const protocol::Process& process) {
    json.field("name", process.name);
    json.field("pid", process.pid);
    json.field("command", process.commandLine);
    json.field("host", process.host);
    json.field("start_unix_ns", process.startUnixNs);
    json.field("stack_depth", process.stackDepth);
    json.field("forked_from", process.forkedFrom);
    json.field("sample_bytes", process.sampleBytes);
    json.fieldOrNull("rank", process.rank == protocol::kNoRank ? nullptr : &process.rank);
}

void writeEvents(JsonWriter& json, const Overview& overview) {
    const protocol::EventCounts& counts = overview.counts;
    json.field("in_detail", overview.events);
    json.field("steps", counts.steps);
    json.field("marks", counts.marks);
    json.field("accesses", counts.accesses);
    json.field("unmatched_accesses", counts.unmatchedAccesses);
    json.field("kernels", counts.kernels);
    json.field("copies", counts.copies);
    json.field("memsets", counts.memsets);
    json.field("dropped_gpu_records", counts.droppedGpuRecords);
    json.field("failed_allocations", counts.failures);
    json.field("waits", counts.waits);
    json.field("wait_ns", counts.waitTime);
    json.field("inherited_frees", counts.inheritedFrees);
    json.field("paused_allocations", counts.pausedAllocations);
    json.field("paused_frees", counts.pausedFrees);
}

void writeRule(JsonWriter& json, const Suppression& rule) {
    json.field("pattern", rule.pattern);
    json.field("file", rule.file);
    json.field("line", rule.line);
}

// What tells a group from the others.
void writeNames(const JsonSheet& sheet, const HolderGroup& group, Grouping grouping) {
    if (isByStack(grouping) || grouping == Grouping::Label) {
        sheet.json.field("pool", group.poolName);
        sheet.json.field("label", group.label);
    } else {
        sheet.json.field("name", group.name);
    }
}

std::vector<std::string> textsOf(const std::vector<SourceFrame>& frames) {
    std::vector<std::string> texts;
    for (const SourceFrame& frame : frames) {
        std::ostringstream text;
        JsonWriter json(text);
        json.object([&] { writeFrameFields(json, frame); }, kOneLine);
        texts.push_back(text.str());
    }
    return texts;
}

}  // namespace

JsonSheet::JsonSheet(JsonWriter& writer, const Capture& ofCapture)
    : json(writer),
      capture(ofCapture),
      overview(overviewOf(ofCapture)),
      frameTexts(ofCapture, textsOf) {}

void JsonSheet::recording() const {
    json.field("complete", overview.complete());
    json.field("ended", overview.ended);
    json.field("duration_ns", overview.end);
    json.key("process").object([&] { writeProcess(json, overview.process); });
    json.key("events").object([&] { writeEvents(json, overview); });
    json.key("gaps").objects(overview.gaps, [&](const Gap& gap) {
        json.field("kind", nameOf(gap.kind));
        json.field("start_ns", gap.range.begin);
        json.field("end_ns", gap.range.end);
        json.field("description", gap.description);
    });
    json.key("symbol_problems").values(overview.symbolProblems);
    json.key("caveats").objects(caveatsOf(capture), [&](const Caveat& caveat) {
        json.field("kind", caveat.kind);
        json.field("warning", caveat.warns);
        json.field("message", caveat.text);
    });
}

void JsonSheet::totals(const protocol::Totals& figures, const Scope& scope) const {
    json.field("estimated", isEstimate(overview, scope));
    json.field("allocations", figures.allocations);
    json.field("frees", figures.frees);
    json.field("allocated_bytes", figures.allocatedBytes);
    json.field("freed_bytes", figures.freedBytes);
    json.field("peak_bytes", figures.peakBytes);
    json.field("peak_time_ns", figures.peakTime);
    json.field("live_count", figures.liveCount());
    json.field("live_bytes", figures.liveBytes());
    json.field("mean_lifetime_ns", meanLifetime(figures));
}

void JsonSheet::device(std::int32_t number) const {
    json.fieldOrNull("device", number == protocol::kHost ? nullptr : &number);
}

void JsonSheet::stack(std::string_view name, StackIndex index) const {
    json.key(name).array(addressesOf(capture, index), [&](std::uint32_t address) {
        for (const std::string& text : frameTexts(address)) json.literal(text);
    });
}

void JsonSheet::group(const HolderGroup& holder, Grouping grouping) const {
    writeNames(*this, holder, grouping);
    json.field("count", holder.count);
    json.field("bytes", holder.bytes);
    json.field("estimated", isEstimate(overview, holder));
    json.field("unused_rest", holder.unusedRest);
    if (isByStack(grouping)) stack("stack", holder.stack);
}

void JsonSheet::holders(const std::string& name, const Holders& list, Grouping grouping) const {
    json.key(name).objects(
        list.groups, [&](const HolderGroup& holder) { group(holder, grouping); },
        isByStack(grouping) ? JsonWriter::Layout::Indented : kOneLine);
    if (!list.caveat.empty()) json.field(name + "_caveat", list.caveat);
}

void JsonSheet::leaks(const Leaks& sorted) const {
    json.field("leaked_bytes", sorted.leaked.bytes);
    holders("leaks", sorted.leaked);
    auto purpose = sorted.purposes.begin();
    json.key("runtime_kept").objects(sorted.runtime.groups, [&](const HolderGroup& holder) {
        json.field("purpose", *purpose++);
        group(holder);
    });
    auto rule = sorted.suppressedBy.begin();
    json.key("suppressed").objects(sorted.suppressed.groups, [&](const HolderGroup& holder) {
        json.key("rule").object([&] { writeRule(json, sorted.rules[*rule++].rule); }, kOneLine);
        group(holder);
    });
    const auto writeUse = [&](const SuppressionUse& use) {
        writeRule(json, use.rule);
        json.field("count", use.count);
        json.field("bytes", use.bytes);
    };
    json.key("suppressions").objects(sorted.rules, writeUse, kOneLine);
}

void JsonSheet::changes(const std::string& name, const Capture& before,
                        const Difference& difference, Grouping grouping) const {
    const JsonSheet earlier(json, before);
    json.key(name).objects(difference.changes, [&](const Change& change) {
        const HolderGroup& shown = change.isGone() ? change.before : change.after;
        writeNames(*this, shown, grouping);
        writeChangeFields(json, change);
        json.field("estimated", isEstimate(earlier.overview, change.before) ||
                                    isEstimate(overview, change.after));
        if (isByStack(grouping)) (change.isGone() ? earlier : *this).stack("stack", shown.stack);
    });
}

void writeFrameFields(JsonWriter& json, const SourceFrame& frame) {
    json.field("function", frame.function);
    json.field("file", frame.file);
    json.field("line", frame.line);
    json.field("inlined", frame.inlined);
    json.field("module", frame.module);
    json.field("offset", frame.offset);
}

void writeChangeFields(JsonWriter& json, const Change& change) {
    json.field("bytes_change", change.bytes());
    json.field("count_change", change.count());
    json.field("bytes_before", change.before.bytes);
    json.field("bytes_after", change.after.bytes);
    json.field("count_before", change.before.count);
    json.field("count_after", change.after.count);
}

}  // namespace tidemark::server

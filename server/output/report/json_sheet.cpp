// The recording, and lists of who holds memory.
#include "server/output/report/json_sheet.hpp"

#include <cmath>
#include <map>

#include "server/analysis/caveats.hpp"
#include "server/analysis/compare/difference.hpp"
#include "server/analysis/leaks/holder_tree.hpp"
#include "server/analysis/leaks/leaks.hpp"
#include "server/base/format.hpp"
#include "server/query/shared_frames.hpp"

namespace tidemark::server {
namespace {

// A Python program can have a million stacks, which would take gigabytes.
constexpr std::size_t kGroupsWithStacks = 1000;

std::string_view nameOf(Gap::Kind kind) {
    switch (kind) {
        case Gap::Kind::JoinedLate: return "joined_late";
        case Gap::Kind::Skipped: return "skipped";
        case Gap::Kind::Damaged: return "damaged";
        case Gap::Kind::Lost: return "lost";
        case Gap::Kind::Trimmed: return "trimmed";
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

void writeStanding(JsonWriter& json, const Standing& standing) {
    constexpr std::array<std::string_view, 3> kLeakVerdicts{"lost", "lost_indirectly",
                                                            "never_freed"};
    if (standing.verdict == Verdict::Reachable) return json.field("held_by", standing.heldBy);
    json.field("verdict", kLeakVerdicts.at(static_cast<std::size_t>(standing.verdict)));
    json.field("cycle", standing.inCycle);
}

void writeScan(JsonWriter& json, const Capture& capture, const ScanPtr& scan) {
    json.field("done", scan != nullptr);
    json.field("reason", scan ? "" : whyNoScan(capture));
    json.fieldOrNull("time_ns", scan ? &scan->info.time : nullptr);
    json.fieldOrNull("pause_ns", scan ? &scan->info.pause : nullptr);
    json.field("doubt", scan ? scan->info.doubt : "");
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

// The groups of each pool and verdict past `limit` become one, so that the sums still hold.
// `writeMore` gets a group's place in the list, unless it is such a sum.
template <class WriteMore>
void writeGroups(const JsonSheet& sheet, const std::string& name, const Holders& list,
                 std::size_t limit, Grouping grouping, const WriteMore& writeMore) {
    struct Rest {
        HolderGroup sum;
        std::size_t groups = 0;  // of the pool, listed or not
    };
    JsonWriter& json = sheet.json;
    std::map<std::pair<PoolId, Verdict>, Rest> rests;
    std::vector<std::pair<const HolderGroup*, std::size_t>> rows;
    for (const HolderGroup& group : list.groups) {
        const Verdict verdict = group.standing ? group.standing->verdict : Verdict::NeverFreed;
        auto& [sum, groups] = rests[{group.pool, verdict}];
        if (++groups <= limit) {
            rows.emplace_back(&group, 0);
            continue;
        }
        sum = {.pool = group.pool,
               .poolName = group.poolName,
               .count = sum.count + group.count,
               .bytes = sum.bytes + group.bytes};
        if (group.standing) sum.standing = Standing{verdict};
    }
    if (!rows.empty() && rows.front().first->standing)
        std::ranges::stable_sort(rows, std::greater{},
                                 [](const auto& row) { return row.first->bytes; });
    for (const UnlistedGroups& unlisted : list.unlisted) {
        auto& [sum, groups] =
            rests[{unlisted.pool, unlisted.verdict.value_or(Verdict::NeverFreed)}];
        groups += unlisted.groups;
        sum.pool = unlisted.pool;
        sum.poolName = unlisted.poolName;
        if (unlisted.verdict) sum.standing = Standing{*unlisted.verdict};
        sum.count += unlisted.count;
        sum.bytes += unlisted.bytes;
    }
    for (const auto& [key, rest] : rests)
        if (rest.groups > limit) rows.emplace_back(&rest.sum, rest.groups - limit);
    const auto writeRow = [&](const auto& row) {
        if (row.second > 0)
            json.field("joined_groups", row.second);
        else
            writeMore(row.first - list.groups.data());
        sheet.group(*row.first, grouping);
    };
    json.key(name).objects(rows, writeRow,
                           isByStack(grouping) ? JsonWriter::Layout::Indented : kOneLine);
    if (!list.caveat.empty()) json.field(name + "_caveat", list.caveat);
}

}  // namespace

std::size_t jsonGroupLimit(std::size_t top) { return std::max(top, kGroupsWithStacks); }

JsonSheet::JsonSheet(JsonWriter& writer, const Capture& ofCapture, std::size_t top)
    : json(writer),
      capture(ofCapture),
      overview(overviewOf(ofCapture)),
      groupLimit(jsonGroupLimit(top)),
      stacks(ofCapture) {}

void JsonSheet::recording() const {
    json.field("complete", overview.complete());
    json.field("ended", overview.ended);
    json.fieldIf(!overview.isOneInstant(), "duration_ns", overview.end);
    json.field("time_unit", server::nameOf(overview.process.timeUnit));
    process();
    json.key("events").object([&] { writeEvents(json, overview); });
    json.key("gaps").objects(
        std::span(overview.gaps).first(overview.isOneInstant() ? 0 : overview.gaps.size()),
        [&](const Gap& gap) {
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

void JsonSheet::process() const {
    json.key("process").object([&] { writeProcess(json, overview.process); });
}

void JsonSheet::totals(const protocol::Totals& figures, const Scope& scope) const {
    const protocol::Unknowns& unknown = overview.process.unknown;
    json.field("estimated", isEstimate(overview, scope));
    json.fieldIf(!unknown.turnover, "allocations", figures.allocations);
    json.fieldIf(!unknown.turnover, "frees", figures.frees);
    json.fieldIf(!unknown.turnover, "allocated_bytes", figures.allocatedBytes);
    json.fieldIf(!unknown.turnover, "freed_bytes", figures.freedBytes);
    json.field("peak_bytes", figures.peakBytes);
    json.fieldIf(!overview.isOneInstant(), "peak_time_ns", figures.peakTime);
    count("live_count", figures.liveCount());
    json.field("live_bytes", figures.liveBytes());
    json.fieldIf(!unknown.lifetimes, "mean_lifetime_ns", meanLifetime(figures));
}

void JsonSheet::count(std::string_view name, std::uint64_t blocks) const {
    json.fieldIf(!overview.process.unknown.blocks, name, blocks);
}

void JsonSheet::device(std::int32_t number) const {
    json.fieldOrNull("device", number == protocol::kHost ? nullptr : &number);
}

void JsonSheet::stack(std::string_view name, StackIndex index) const {
    stacks.write(json, name, index);
}

void JsonSheet::largestStack(StackIndex leader, std::span<const SiteIndex> sites) const {
    if (const std::size_t joined = RowStacks{capture, leader, sites}.distinct().size(); joined > 1)
        json.field("joined_stacks", joined);
    stack("stack", leader);
}

void JsonSheet::group(const HolderGroup& holder, Grouping grouping) const {
    writeNames(*this, holder, grouping);
    if (holder.standing) writeStanding(json, *holder.standing);
    count("count", holder.count);
    json.field("bytes", holder.bytes);
    json.field("estimated", isEstimate(overview, holder));
    json.field("unused_rest", holder.unusedRest);
    if (isByStack(grouping)) largestStack(holder.stack, holder.sites);
}

void JsonSheet::holders(const std::string& name, const Holders& list, Grouping grouping) const {
    const bool hasStacks = isByStack(grouping);
    writeGroups(*this, name, list, hasStacks ? groupLimit : list.groups.size(), grouping,
                [](std::size_t /*index*/) {});
}

void JsonSheet::leaks(const Leaks& sorted) const {
    json.key("scan").object([&] { writeScan(json, capture, sorted.scan); });
    json.field("leaked_bytes", sorted.leaked.bytes);
    json.field("lost_bytes", sorted.lostBytes);
    json.field("reachable_bytes", sorted.reachable.bytes);
    holders("leaks", sorted.leaked);
    holders("reachable", sorted.reachable);
    writeGroups(*this, "runtime_kept", sorted.runtime, groupLimit, Grouping::StackAndLabel,
                [&](std::size_t index) { json.field("purpose", sorted.purposes[index]); });
    const auto writeItsRule = [&](std::size_t index) {
        const Suppression& rule = sorted.rules[sorted.suppressedBy[index]].rule;
        json.key("rule").object([&] { writeRule(json, rule); }, kOneLine);
    };
    writeGroups(*this, "suppressed", sorted.suppressed, groupLimit, Grouping::StackAndLabel,
                writeItsRule);
    const auto writeUse = [&](const SuppressionUse& use) {
        writeRule(json, use.rule);
        json.field("count", use.count);
        json.field("bytes", use.bytes);
    };
    json.key("suppressions").objects(sorted.rules, writeUse, kOneLine);
}

void JsonSheet::holderTree(const ScanPtr& scan) const {
    constexpr std::array<std::string_view, 3> kMoments{"request", "before_teardown", "exit"};
    const HolderTree tree = buildHolderTree(capture, scan);
    std::vector<const HolderNode*> rows;
    std::vector<const std::string*> wheres(tree.nodes.size());
    for (const HolderNode& node : std::span(tree.nodes).subspan(1)) {
        wheres[node.number] = node.parent == 0 ? &node.where : wheres[node.parent];
        if (node.verdict == Verdict::Reachable) rows.push_back(&node);
    }
    std::ranges::stable_sort(rows, std::greater{}, &HolderNode::bytes);
    const auto writeHolder = [&](const HolderNode* node) {
        json.field("name", node->name);
        json.field("bytes", node->bytes);
        json.field("count", node->count);
        json.fieldOrNull("parent", node->parent != 0 ? &tree.nodes[node->parent].name : nullptr);
        json.field("where", *wheres[node->number]);
    };
    const std::size_t listed = std::min(groupLimit, rows.size());
    json.fieldOrNull("holders_moment",
                     scan ? &kMoments.at(static_cast<std::size_t>(scan->info.moment)) : nullptr);
    if (listed < rows.size()) json.field("holders_omitted", rows.size() - listed);
    json.key("holders").objects(std::span(rows).first(listed), writeHolder, kOneLine);
}

void JsonSheet::changes(const std::string& name, const Capture& before,
                        const Difference& difference, Grouping grouping) const {
    const JsonSheet earlier(json, before);
    const std::span all(difference.changes);
    const std::size_t listed = std::min(groupLimit, all.size());
    if (const std::size_t omitted = all.size() - listed + difference.unlisted; omitted > 0)
        json.field(name + "_omitted", omitted);
    json.key(name).objects(all.first(listed), [&](const Change& change) {
        const HolderGroup& shown = change.isGone() ? change.before : change.after;
        writeNames(*this, shown, grouping);
        writeChangeFields(json, change, bothKnowBlocks(before, capture));
        json.field("estimated", isEstimate(earlier.overview, change.before) ||
                                    isEstimate(overview, change.after));
        if (isByStack(grouping))
            (change.isGone() ? earlier : *this).largestStack(shown.stack, shown.sites);
    });
}

void writeChangeFields(JsonWriter& json, const Change& change, bool hasCounts) {
    json.field("bytes_change", change.bytes());
    json.fieldIf(hasCounts, "count_change", change.count());
    json.field("bytes_before", change.before.bytes);
    json.field("bytes_after", change.after.bytes);
    json.fieldIf(hasCounts, "count_before", change.before.count);
    json.fieldIf(hasCounts, "count_after", change.after.count);
}

}  // namespace tidemark::server

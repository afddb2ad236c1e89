// Findings, and the answer to a question.
#include "server/analysis/caveats.hpp"
#include "server/output/report/answers.hpp"
#include "server/output/report/json_sheet.hpp"
#include "server/output/report/question.hpp"

namespace tidemark::server {
namespace {

void writeSavings(const JsonSheet& sheet, std::string_view name,
                  const std::vector<Saving>& savings) {
    JsonWriter& json = sheet.json;
    const auto writeSaving = [&](const Saving& saving) {
        json.field("scope", saving.scopeName);
        json.field("peak_bytes", saving.peakBefore);
        json.field("predicted_peak_bytes", saving.peakAfter);
        json.field("saved_bytes", saving.bytes());
        json.field("estimated", isEstimate(sheet.overview, saving.scope));
    };
    json.key(name).objects(savings, writeSaving, kOneLine);
}

void writeNodeFields(const JsonSheet& sheet, const Tree& tree, const TreeNode& node) {
    JsonWriter& json = sheet.json;
    if (const SourceFrame& frame = tree.frames[node.frame]; frame.isMark()) {
        writeFrameFields(json, {.function = std::string(stackEndLabel(frame.markedEnd()))});
        json.field("stack_end", stackEndName(frame.markedEnd()));
    } else if (node.depth > 0) {
        writeFrameFields(json, frame);
    }
    if (node.repeats > 1) json.field("repeats", node.repeats);
    sheet.count("count", node.count);
    json.field("bytes", node.bytes);
    sheet.count("self_count", node.selfCount);
    json.field("self_bytes", node.selfBytes);
}

// A tree can be too deep to write by recursion.
void writeNode(const JsonSheet& sheet, const Tree& tree, const TreeNode& top) {
    JsonWriter& json = sheet.json;
    std::vector<std::span<const TreeNode>> unwritten;  // the children of each open node
    const auto enter = [&](const TreeNode& node) {
        writeNodeFields(sheet, tree, node);
        json.key("children").open('[');
        unwritten.push_back(tree.childrenOf(node));
    };
    for (enter(top); !unwritten.empty();) {
        if (const std::span<const TreeNode> children = unwritten.back(); !children.empty()) {
            unwritten.back() = children.subspan(1);
            json.open('{', kOneLine);
            enter(children.front());
        } else {
            unwritten.pop_back();
            json.close(']');
            if (!unwritten.empty()) json.close('}');
        }
    }
}

void writeBinList(JsonWriter& json, std::string_view name, const std::vector<Bin>& bins) {
    const auto writeBin = [&](const Bin& bin) {
        json.field("low", bin.low);
        json.field("high", bin.high);
        json.field("count", bin.count);
        json.field("bytes", bin.bytes);
    };
    json.key(name).objects(bins, writeBin, kOneLine);
}

void writeHistogramFields(JsonWriter& json, const Histograms& histograms) {
    writeBinList(json, "sizes", histograms.sizes);
    writeBinList(json, "lifetimes_ns", histograms.lifetimes);
    json.field("unfreed_count", histograms.unfreedCount);
    json.field("unfreed_bytes", histograms.unfreedBytes);
    if (!histograms.caveat.empty()) json.field("caveat", histograms.caveat);
}

TimeRange timesOf(const Overview& overview, const BlockSet& set) {
    using enum BlockSet::Kind;
    if (set.kind == LiveAtEnd) return {overview.end, overview.end};
    if (set.kind == Allocated || set.kind == Temporary) return {0, overview.end};
    const Time peak = totalsOf(overview, set.scope).peakTime;
    return set.kind == LiveAtPeak ? TimeRange{peak, peak} : set.range;
}

}  // namespace

void JsonSheet::finding(const Finding& found) const {
    json.field("kind", nameOf(found.kind));
    json.field("message", found.message);
    json.field("advice", found.advice);
    json.field("bytes", found.bytes);
    json.field("certain", found.certain);
    json.field("estimated",
               isEstimate(overview, HolderGroup{.pool = found.pool, .poolName = found.poolName}));
    json.field("pool", found.poolName);
    json.field("label", found.label);
    json.field("start_ns", found.range.begin);
    json.field("end_ns", found.range.end);
    json.key("evidence").object([&] {
        for (const Evidence& evidence : found.evidence) json.field(evidence.key, evidence.value);
    });
    if (found.lostBytes + found.heldBytes != 0) {
        json.field("lost_bytes", found.lostBytes);
        json.field("held_bytes", found.heldBytes);
        json.field("held_by", found.heldBy);
    }
    writeSavings(*this, "savings", found.savings);
    json.key("holders").objects(found.holders, [&](const HolderGroup& holder) {
        group(holder);
        if (!found.pinnedBytes.empty())
            json.field("pinned_bytes", found.pinnedBytes[&holder - found.holders.data()]);
    });
    largestStack(found.stack, found.sites);
}

void JsonSheet::findings(const Findings& found) const {
    json.key("findings").objects(found.list, [&](const Finding& one) { finding(one); });
    writeSavings(*this, "savings", found.together);
    json.key("findings_caveats").values(found.caveats);
}

void JsonSheet::selection(const Question& question, const Selection& selected) const {
    const TimeRange times = timesOf(overview, question.set);
    json.field("description", question.description);
    json.field("metric", nameOf(question.metric));
    json.field("group_by", nameOf(question.grouping));
    json.field("start_ns", times.begin);
    json.field("end_ns", times.end);
    count("count", selected.holders.count);
    json.field("bytes", selected.holders.bytes);
    json.field("estimated", isEstimate(overview, question.set.scope));
    holders("groups", selected.holders, question.grouping);
    if (const std::optional<Tree>& tree = selected.tree)
        json.key("tree").object([&] { writeNode(*this, *tree, tree->nodes.front()); });
    if (selected.histograms)
        json.key("histograms").object([&] { writeHistogramFields(json, *selected.histograms); });
}

}  // namespace tidemark::server

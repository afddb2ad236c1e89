// Findings and anomalies.
#include <fmt/core.h>

#include <numeric>

#include "server/analysis/findings/findings.hpp"
#include "server/base/format.hpp"
#include "server/output/report/sheet.hpp"
#include "server/output/report/stack_lines.hpp"

namespace tidemark::server {
namespace {

using enum Table::Style;

constexpr std::string_view kInset = "  ";
// Each takes several lines.
constexpr std::size_t kRowsPerFinding = 3;

void writeEvidence(const Sheet& sheet, const Finding& finding) {
    Table figures({{Left}, {Elastic}});
    for (const Evidence& evidence : finding.evidence)
        figures.add({std::string(kInset) + evidence.caption, evidence.text});
    sheet.page.table(figures);
    Table stacks({{Right}, {Elastic}, {Left}});
    if (finding.stack != 0)
        addStack(stacks, "  by", {sheet.capture, finding.stack, finding.sites}, kLongStack);
    for (std::size_t row = 0; const HolderGroup& holder : finding.holders) {
        const std::string figure = finding.pinnedBytes.empty()
                                       ? sheet.bytes(holder.bytes, holder) + " held by"
                                       : formatBytes(finding.pinnedBytes[row++]) + " pinned by";
        addStack(stacks, "  " + figure, {sheet.capture, holder.stack, holder.sites}, 1);
    }
    sheet.page.table(stacks);
}

void writeAnomaly(const Sheet& sheet, const AnomalyGroup& group) {
    std::string text =
        fmt::format("{} × {}, {}at {}", formatCount(group.count), describe(group.kind),
                    group.count > 1 ? "first " : "", formatDuration(group.firstTime));
    if (group.hasAddress()) text += fmt::format(", address {:#x}", group.firstAddress);
    if (!group.poolName.empty()) text += ", in pool " + group.poolName;
    sheet.page.line(text);

    Table table({{Right}, {Elastic}, {Left}});
    if (group.kind == protocol::AnomalyKind::DoubledAddress) {
        addStack(table, "  allocated by", {sheet.capture, group.stack}, kShortStack);
        addStack(table, "  while held by", {sheet.capture, group.earlierStack}, kShortStack);
    } else if (group.stack != 0) {
        addStack(table, "  by", {sheet.capture, group.stack}, kShortStack);
    }
    sheet.page.table(table);
}

}  // namespace

void writeFinding(Sheet& sheet, const Finding& finding, bool inFull) {
    const HolderGroup group{
        .pool = finding.pool, .poolName = finding.poolName, .label = finding.label};
    const StackLine line = finding.stack != 0
                               ? stackSummary({sheet.capture, finding.stack, finding.sites})
                               : StackLine{};
    Table title({{Left}, {Right}, {Elastic}, {Left}, {Elastic}, {Elastic}});
    title.add({std::string(titleOf(finding.kind)), sheet.bytes(finding.bytes, group), line.function,
               line.location, line.caller, sheet.tagOf(group)});
    sheet.page.table(title);
    sheet.page.paragraph(finding.message + " " + finding.advice, kInset);
    if (inFull) writeEvidence(sheet, finding);
}

void writeFindings(Sheet& sheet, const Findings& findings, bool inFull) {
    if (findings.list.empty() && !inFull) return;
    sheet.page.heading("Findings", findings.list.empty() ? "none"
                                   : inFull              ? formatCount(findings.list.size())
                                                         : formatCount(findings.list.size()) +
                                                  "; --findings gives the evidence");
    const std::size_t shown = inFull ? sheet.top : (sheet.top + 2) / kRowsPerFinding;
    for (const Finding& finding : firstOf(findings.list, shown))
        writeFinding(sheet, finding, inFull);
    sheet.countTheRest(findings.list.size(), shown);
    for (const Saving& saving : findings.together) {
        if (findings.list.size() < 2 ||
            formatBytes(saving.peakBefore) == formatBytes(saving.peakAfter))
            continue;
        sheet.page.paragraph(
            fmt::format("Together, tighter lifetimes would lower the peak ({}) from {} to {}.",
                        saving.scopeName, sheet.bytes(saving.peakBefore, saving.scope),
                        sheet.bytes(saving.peakAfter, saving.scope)));
        if (!inFull) break;
    }
    if (inFull)
        for (const std::string& caveat : findings.caveats) sheet.sayOnce(caveat);
}

void writeAnomalies(Sheet& sheet) {
    const auto& counts = sheet.overview.anomalyCounts;
    const std::uint64_t count = std::reduce(counts.begin(), counts.end());
    sheet.page.heading("Anomalies", count == 0 ? "none" : formatCount(count));
    const std::vector<AnomalyGroup> groups = anomalyGroups(sheet.capture);
    for (const AnomalyGroup& group : firstOf(groups, sheet.longTop())) writeAnomaly(sheet, group);
    sheet.countTheRest(groups.size(), sheet.longTop(), " groups");
}

}  // namespace tidemark::server

#include "server/output/report/sheet.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "server/analysis/caveats.hpp"
#include "server/base/format.hpp"
#include "server/output/report/stack_lines.hpp"

namespace tidemark::server {

Sheet::Sheet(Page& onPage, const Capture& ofCapture, std::size_t rows)
    : page(onPage), capture(ofCapture), overview(overviewOf(ofCapture)), top(rows) {}

std::string Sheet::bytes(std::uint64_t figure, const Scope& scope) const {
    return markedIf(isEstimate(overview, scope), formatBytes(figure));
}

std::string Sheet::bytes(std::uint64_t figure, const HolderGroup& group) const {
    return markedIf(isEstimate(overview, group), formatBytes(figure));
}

std::string Sheet::blocks(std::uint64_t figure, const Scope& scope) const {
    if (overview.process.unknown.blocks) return "";
    return markedIf(isEstimate(overview, scope), formatCount(figure, "block"));
}

std::string Sheet::blocks(std::uint64_t figure, const HolderGroup& group) const {
    if (overview.process.unknown.blocks) return "";
    return markedIf(isEstimate(overview, group), formatCount(figure, "block"));
}

std::string Sheet::count(std::uint64_t figure, const Scope& scope) const {
    if (overview.process.unknown.blocks) return "";
    return markedIf(isEstimate(overview, scope), formatCount(figure));
}

std::string Sheet::bytesInBlocks(std::uint64_t figure, std::uint64_t blockCount,
                                 const Scope& scope) const {
    return bytes(figure, scope) +
           (overview.process.unknown.blocks ? "" : " in " + blocks(blockCount, scope));
}

std::string Sheet::time(Time figure) const { return formatTime(figure, overview.process.timeUnit); }

std::string Sheet::sum(const Holders& holders, const Scope& scope) const {
    if (holders.groups.empty()) return isEstimate(overview, scope) ? "none was sampled" : "none";
    return bytesInBlocks(holders.bytes, holders.count, scope);
}

std::string Sheet::tagOf(const HolderGroup& group) const {
    // Beside the heap, mappings are the exception that needs naming.
    const bool goesWithoutSaying =
        overview.pools.empty() ? group.poolName == "malloc"
                               : std::ranges::all_of(overview.pools, [&](const PoolInfo& pool) {
                                     const std::string& name = pool.definition.name;
                                     return name == group.poolName ||
                                            (group.poolName == "malloc" &&
                                             (name == "mmap" || overview.process.unknown.blocks));
                                 });
    std::string tag = group.poolName.empty() ? ""
                      : group.unusedRest     ? "unused in " + group.poolName
                      : goesWithoutSaying    ? ""
                                             : "in " + group.poolName;
    if (group.label.empty()) return tag;
    return fmt::format("\"{}\"{}{}", group.label, tag.empty() ? "" : " ", tag);
}

std::string Sheet::listLargest(const std::map<std::string, std::uint64_t>& parts,
                               const Scope& scope, std::size_t limit) const {
    using NamedBytes = std::vector<std::pair<std::string, std::uint64_t>>;
    NamedBytes sorted(parts.begin(), parts.end());
    std::ranges::stable_sort(sorted, std::greater{}, &NamedBytes::value_type::second);
    std::string text;
    for (const auto& [name, size] : firstOf(sorted, limit))
        text += fmt::format("{}{} {}", text.empty() ? "" : ", ", name, bytes(size, scope));
    if (sorted.size() > limit) text += fmt::format(", and {} more", sorted.size() - limit);
    return text;
}

void Sheet::countTheRest(std::size_t all, std::size_t shown, std::string_view detail) const {
    if (all > shown) page.line(fmt::format("and {} more{}", formatCount(all - shown), detail));
}

void Sheet::sayOnce(const std::string& sentence) {
    if (!sentence.empty() && said.insert(sentence).second) page.paragraph(sentence);
}

void writeRecording(Sheet& sheet) {
    const Overview& overview = sheet.overview;
    const protocol::Process& process = overview.process;
    std::string summary = overview.isOneInstant() ? "one instant" : sheet.time(overview.end);
    if (!process.unknown.blocks && !overview.isOneInstant())
        summary += ", " + formatCount(overview.events, "event");
    if (overview.counts.steps > 0) summary += ", " + formatCount(overview.counts.steps, "step");
    sheet.page.heading(overview.programName(),
                       summary + (overview.complete() ? ", complete" : ", incomplete"));
    std::string origin = fmt::format("pid {}", process.pid);
    if (process.rank != protocol::kNoRank)
        origin = fmt::format("rank {}, {}", process.rank, origin);
    if (!process.host.empty()) origin += " on " + process.host;
    if (!process.commandLine.empty()) origin += ": " + process.commandLine;
    if (process.pid != 0) sheet.page.line(origin);
    for (const Caveat& caveat : caveatsOf(sheet.capture))
        if (caveat.kind != kResidentCaveat) sheet.page.paragraph(caveat.text);
}

void addStack(Table& table, std::string lead, const RowStacks& row, std::size_t depth) {
    for (const StackLine& line : stackLines(row, depth))
        table.add({std::exchange(lead, ""), line.function, line.location});
}

}  // namespace tidemark::server

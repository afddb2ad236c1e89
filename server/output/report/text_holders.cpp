// Lists of who holds memory.
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <utility>

#include "server/analysis/caveats.hpp"
#include "server/analysis/compare/difference.hpp"
#include "server/base/format.hpp"
#include "server/output/report/sheet.hpp"
#include "server/output/report/stack_lines.hpp"

namespace tidemark::server {
namespace {

using enum Table::Style;
using Row = std::vector<std::string>;

// What a row of lost blocks has beside its verdict.
std::string standingOf(const Sheet& sheet, const HolderGroup& group) {
    const bool inCycle = group.standing && group.standing->inCycle;
    if (group.bytesLostThrough == 0) return inCycle ? "in cycles" : "";
    return (inCycle ? "in cycles, with " : "with ") + sheet.bytes(group.bytesLostThrough, group) +
           " more";
}

// `figures` start the first row. `stacks` are the group's.
void addGroup(Table& table, const Sheet& sheet, const RowStacks& stacks, Row figures,
              const HolderGroup& group, const HolderLayout& layout) {
    std::vector<StackLine> lines{{titleOfGroup(group, layout.grouping)}};
    std::string tag;
    if (lines.front().function.empty()) {
        lines =
            layout.depth > 1 ? stackLines(stacks, layout.depth) : std::vector{stackSummary(stacks)};
        tag = sheet.tagOf(group);
    } else if (layout.grouping == Grouping::Label) {
        tag = sheet.tagOf({.poolName = group.poolName, .unusedRest = group.unusedRest});
    } else if (layout.grouping == Grouping::Pool && group.unusedRest) {
        tag = "unused by the pools inside it";
    }
    const Row blanks(figures.size());
    std::string standing = standingOf(sheet, group);
    for (const auto& [function, location, caller] : lines) {
        figures.insert(figures.end(), {function, location, caller, std::exchange(tag, ""),
                                       std::exchange(standing, "")});
        table.add(std::exchange(figures, blanks));
    }
}

Table groupTable() {
    return Table({{Right}, {Right}, {Right}, {Elastic}, {Left}, {Elastic}, {Elastic}, {Elastic}});
}

}  // namespace

std::string titleOfGroup(const HolderGroup& group, Grouping grouping) {
    const auto named = [](const std::string& name, const char* none) {
        return name.empty() ? none : name;
    };
    switch (grouping) {
        case Grouping::Label: return named(group.label, "(no label)");
        case Grouping::Owner: return named(group.name, "(no owner)");
        case Grouping::Zone: return named(group.name, "(no zone)");
        case Grouping::Thread: return named(group.name, "(unknown thread)");
        case Grouping::Pool: return named(group.name, "(no name)");
        case Grouping::Holder: return named(group.name, "(no holder)");
        default: return "";
    }
}

void writeHolders(Sheet& sheet, const Holders& holders, const HolderLayout& layout) {
    std::uint64_t restBytes = holders.bytes;
    Table table = groupTable();
    for (const HolderGroup& group : firstOf(holders.groups, sheet.top)) {
        const std::string bytes = sheet.bytes(group.bytes, group);
        const std::string blocks =
            sheet.overview.process.unknown.blocks
                ? ""
                : sheet.blocks(group.count, group) + (group.count == 1 ? " " : "");
        addGroup(table, sheet, {sheet.capture, group.stack, group.sites},
                 layout.byCount ? Row{blocks, formatShare(group.count, holders.count), bytes}
                                : Row{bytes, formatShare(group.bytes, holders.bytes), blocks},
                 group, layout);
        restBytes -= group.bytes;
    }
    sheet.page.table(table);
    sheet.countTheRest(holders.groupCount(), sheet.top, ", " + sheet.bytes(restBytes));
    sheet.sayOnce(holders.caveat);
}

void writeOwners(Sheet& sheet, const Holders& owners, const Scope& scope) {
    std::map<std::string, std::uint64_t> parts;
    for (const HolderGroup& group : owners.groups)
        parts[titleOfGroup({.name = group.name.substr(0, group.name.find('/'))},
                           Grouping::Owner)] += group.bytes;
    if (std::ranges::all_of(owners.groups, &std::string::empty, &HolderGroup::name)) return;
    sheet.page.paragraph("By owner: " + sheet.listLargest(parts, scope, sheet.top + 3));
}

void writeChanges(Sheet& sheet, const Capture& before, const Difference& difference,
                  Grouping grouping) {
    std::int64_t restBytes = difference.bytes;
    const bool hasCounts = bothKnowBlocks(before, sheet.capture);
    const bool sampled = isEstimate(overviewOf(before)) || isEstimate(sheet.overview);
    Table table = groupTable();
    for (const Change& change : firstOf(difference.changes, sheet.top)) {
        const bool estimate = isEstimate(overviewOf(before), change.before) ||
                              isEstimate(sheet.overview, change.after);
        const std::string blocks = formatCountChange(change.count()) +
                                   (std::abs(change.count()) == 1 ? " block " : " blocks");
        const Row figures{markedIf(estimate, formatByteChange(change.bytes())),
                          hasCounts ? markedIf(estimate, blocks) : "",
                          change.isGone() ? "gone"
                          : change.before.count == 0
                              ? "new"
                              : "to " + sheet.bytes(change.after.bytes, change.after)};
        const RowStacks earlier{before, change.before.stack, change.before.sites};
        const RowStacks later{sheet.capture, change.after.stack, change.after.sites, &earlier};
        addGroup(table, sheet, change.isGone() ? earlier : later, figures,
                 change.isGone() ? change.before : change.after, {grouping});
        restBytes -= change.bytes();
    }
    sheet.page.table(table);
    sheet.countTheRest(difference.changes.size() + difference.unlisted, sheet.top,
                       ", " + markedIf(sampled, formatByteChange(restBytes)));
}

}  // namespace tidemark::server

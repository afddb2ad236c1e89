// Lists of who holds memory.
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <utility>

#include "server/compare/difference.hpp"
#include "server/leaks/leaks.hpp"
#include "server/leaks/python_lines.hpp"
#include "server/report/answers.hpp"
#include "server/report/caveats.hpp"
#include "server/report/sheet.hpp"
#include "server/report/stack_lines.hpp"
#include "server/text/format.hpp"
#include "server/text/words.hpp"

namespace tidemark::server {
namespace {

using enum Table::Style;
using Row = std::vector<std::string>;
using NamedBytes = std::vector<std::pair<std::string, std::uint64_t>>;

// What stands in the place of a stack. Empty if the grouping is by stack.
std::string titleOf(const HolderGroup& group, Grouping grouping) {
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

// `figures` start the first row. `capture` is the one that has the group's stack.
void addGroup(Table& table, const Sheet& sheet, const Capture& capture, Row figures,
              const HolderGroup& group, const HolderLayout& layout) {
    std::vector<StackLine> lines{{titleOf(group, layout.grouping)}};
    std::string tag;
    if (lines.front().function.empty()) {
        lines = layout.depth > 1 ? stackLines(capture, group.stack, layout.depth)
                                 : std::vector{stackSummary(capture, group.stack)};
        tag = sheet.tagOf(group);
    } else if (layout.grouping == Grouping::Label) {
        tag = sheet.tagOf({.poolName = group.poolName, .unusedRest = group.unusedRest});
    } else if (layout.grouping == Grouping::Pool && group.unusedRest) {
        tag = "unused by the pools inside it";
    }
    const Row blanks(figures.size());
    for (const auto& [function, location, caller] : lines) {
        figures.insert(figures.end(), {function, location, caller, std::exchange(tag, "")});
        table.add(std::exchange(figures, blanks));
    }
}

Table groupTable() {
    return Table({{Right}, {Right}, {Right}, {Elastic}, {Left}, {Elastic}, {Elastic}});
}

// "a 3 MiB, b 2 MiB, and 4 more"
std::string listLargest(const Sheet& sheet, const std::map<std::string, std::uint64_t>& parts,
                        const Scope& scope, std::size_t limit) {
    NamedBytes sorted(parts.begin(), parts.end());
    std::ranges::stable_sort(sorted, std::greater{}, &NamedBytes::value_type::second);
    std::string text;
    for (const auto& [name, bytes] : firstOf(sorted, limit))
        text += fmt::format("{}{} {}", text.empty() ? "" : ", ", name, sheet.bytes(bytes, scope));
    if (sorted.size() > limit) text += fmt::format(", and {} more", sorted.size() - limit);
    return text;
}

void writeRuntime(const Sheet& sheet, const Leaks& leaks) {
    if (leaks.runtime.groups.empty()) return;
    std::map<std::string, std::uint64_t> parts;
    for (std::size_t index = 0; index < leaks.purposes.size(); ++index)
        parts[std::string(leaks.purposes[index])] += leaks.runtime.groups[index].bytes;
    sheet.page.paragraph(fmt::format("Not leaks: the runtimes keep {} until exit ({}).",
                                     sheet.bytes(leaks.runtime.bytes),
                                     listLargest(sheet, parts, {}, sheet.top)));
}

void writeSuppressed(const Sheet& sheet, const Leaks& leaks) {
    if (leaks.rules.empty()) return;
    sheet.page.heading("Suppressed", sheet.sum(leaks.suppressed));
    std::vector<SuppressionUse> rules = leaks.rules;
    std::ranges::stable_sort(rules, std::greater{}, [](const SuppressionUse& use) {
        return std::pair(use.bytes, use.count);
    });
    const auto hiding = static_cast<std::size_t>(
        std::ranges::count_if(rules, [](const SuppressionUse& use) { return use.count > 0; }));
    const std::size_t shown = hiding + sheet.top;
    Table table({{Right}, {Right}, {Elastic}, {Elastic}});
    for (const auto& [rule, count, bytes] : firstOf(rules, shown))
        table.add({count > 0 ? sheet.bytes(bytes) : "hid nothing",
                   count > 0 ? sheet.blocks(count) : "", "leak:" + rule.pattern,
                   fmt::format("{}:{}", fileName(rule.file), rule.line)});
    sheet.page.table(table);
    sheet.countTheRest(rules.size(), shown, " that hid nothing");
}

}  // namespace

void writeHolders(Sheet& sheet, Holders holders, const HolderLayout& layout) {
    if (layout.grouping == Grouping::StackAndLabel)
        holders = joinByPythonLine(sheet.capture, std::move(holders));
    if (layout.byCount) holders = mostBlocksFirst(std::move(holders));
    std::uint64_t restBytes = holders.bytes;
    Table table = groupTable();
    for (const HolderGroup& group : firstOf(holders.groups, sheet.top)) {
        const std::string bytes = sheet.bytes(group.bytes, group);
        const std::string blocks = sheet.blocks(group.count, group) + (group.count == 1 ? " " : "");
        addGroup(table, sheet, sheet.capture,
                 layout.byCount ? Row{blocks, formatShare(group.count, holders.count), bytes}
                                : Row{bytes, formatShare(group.bytes, holders.bytes), blocks},
                 group, layout);
        restBytes -= group.bytes;
    }
    sheet.page.table(table);
    sheet.countTheRest(holders.groups.size(), sheet.top, ", " + sheet.bytes(restBytes));
    sheet.sayOnce(holders.caveat);
}

void writeLeaks(Sheet& sheet, const Leaks& leaks, std::size_t depth) {
    writeHolders(sheet, leaks.leaked, {.depth = depth});
    if (!leaks.leaked.groups.empty() && sheet.overview.symbolProblems.empty() &&
        lacksSourceLines(sheet.capture, leaks.leaked.groups.front().stack))
        sheet.page.line("To see files and lines, build the program with -g.");
    writeRuntime(sheet, leaks);
    writeSuppressed(sheet, leaks);
}

void writeOwners(Sheet& sheet, const Holders& owners, const Scope& scope) {
    std::map<std::string, std::uint64_t> parts;
    for (const HolderGroup& group : owners.groups)
        parts[titleOf({.name = group.name.substr(0, group.name.find('/'))}, Grouping::Owner)] +=
            group.bytes;
    if (std::ranges::all_of(owners.groups, &std::string::empty, &HolderGroup::name)) return;
    sheet.page.paragraph("By owner: " + listLargest(sheet, parts, scope, sheet.top + 3));
}

void writeChanges(Sheet& sheet, const Capture& before, const Difference& difference,
                  Grouping grouping) {
    std::int64_t restBytes = difference.bytes;
    const bool sampled = isEstimate(overviewOf(before)) || isEstimate(sheet.overview);
    Table table = groupTable();
    for (const Change& change : firstOf(difference.changes, sheet.top)) {
        const bool estimate = isEstimate(overviewOf(before), change.before) ||
                              isEstimate(sheet.overview, change.after);
        const std::string blocks = formatCountChange(change.count()) +
                                   (std::abs(change.count()) == 1 ? " block " : " blocks");
        const Row figures{
            markedIf(estimate, formatByteChange(change.bytes())), markedIf(estimate, blocks),
            change.isGone()            ? "gone"
            : change.before.count == 0 ? "new"
                                       : "to " + sheet.bytes(change.after.bytes, change.after)};
        addGroup(table, sheet, change.isGone() ? before : sheet.capture, figures,
                 change.isGone() ? change.before : change.after, {grouping});
        restBytes -= change.bytes();
    }
    sheet.page.table(table);
    sheet.countTheRest(difference.changes.size(), sheet.top,
                       ", " + markedIf(sampled, formatByteChange(restBytes)));
}

}  // namespace tidemark::server

// The sections on leaks, on what is still reachable, and on its holders.
#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "server/analysis/leaks/holder_tree.hpp"
#include "server/analysis/leaks/leaks.hpp"
#include "server/base/format.hpp"
#include "server/base/terminal.hpp"
#include "server/base/words.hpp"
#include "server/output/report/sheet.hpp"
#include "server/output/report/stack_lines.hpp"
#include "server/query/overview.hpp"

namespace tidemark::server {
namespace {

using enum Table::Style;
using protocol::ScanMoment;

constexpr std::size_t kHolderNameWidth = 44;

// In the order of Verdict.
constexpr std::array kLeakTitles{"Lost directly", "Lost indirectly, through the blocks above",
                                 "Never freed, in pools that a scan does not cover"};

void writeLeakLists(Sheet& sheet, const Leaks& leaks, std::size_t depth) {
    std::map<Verdict, Holders> lists;
    for (const HolderGroup& group : leaks.leaked.groups) {
        Holders& list = lists[group.standing.value_or(Standing{}).verdict];
        list.count += group.count;
        list.bytes += group.bytes;
        list.groups.push_back(group);
    }
    for (const UnlistedGroups& rest : leaks.leaked.unlisted) {
        Holders& list = lists[rest.verdict.value_or(Verdict::NeverFreed)];
        list.count += rest.count;
        list.bytes += rest.bytes;
        list.unlisted.push_back(rest);
    }
    for (const auto& [verdict, list] : lists) {
        if (lists.size() > 1)
            sheet.page.line(fmt::format("{}: {}", kLeakTitles.at(static_cast<std::size_t>(verdict)),
                                        sheet.sum(list)));
        writeHolders(sheet, list, {.depth = depth});
    }
    sheet.sayOnce(leaks.leaked.caveat);
    if (!leaks.leaked.groups.empty() && sheet.overview.symbolProblems.empty() &&
        lacksSourceLines(sheet.capture, leaks.leaked.groups.front().stack))
        sheet.page.line("To see files and lines, build the program with -g.");
}

// Says what the verdicts rest on.
void writeGrounds(Sheet& sheet, const Leaks& leaks) {
    if (isWindow(sheet.capture))
        return sheet.page.paragraph(fmt::format(
            "The file does not tell leaks from memory in use. Live where the file ends: {}.",
            sheet.sum(leaks.reachable)));
    if (leaks.scan) {
        if (leaks.lostCount == 0 && leaks.leaked.count > 0)
            sheet.page.paragraph(
                "The scan found no lost block. It does not cover device memory or the pools that "
                "the program reports itself, so a block of those leaks if it is never freed.");
        sheet.sayOnce(leaks.scan->info.doubt);
        if (!leaks.reachable.groups.empty())
            sheet.page.paragraph(
                fmt::format("Still reachable, and so no leak: {}.", sheet.sum(leaks.reachable)));
    } else if (!leaks.leaked.groups.empty()) {
        sheet.page.paragraph(fmt::format(
            "No scan was made{} because {}, so these blocks may be lost or still in use.",
            holderScanOf(sheet.capture) ? " at exit" : "", whyNoScan(sheet.capture)));
    }
}

void writeRuntime(const Sheet& sheet, const Leaks& leaks) {
    if (leaks.runtime.groups.empty()) return;
    sheet.page.paragraph(fmt::format("Not leaks: the runtimes keep {} until exit ({}).",
                                     sheet.bytes(leaks.runtime.bytes),
                                     sheet.listLargest(leaks.bytesByPurpose, {}, sheet.top)));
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

// The main holders, but for those that have only what the runtimes keep.
std::vector<const HolderNode*> programsHolders(const HolderTree& tree, const Leaks& leaks) {
    std::vector<bool> isPrograms(tree.nodes.size());
    for (const protocol::HeldShare& share : tree.scan->shares)
        if (!leaks.runtimeSites[share.site]) isPrograms[share.holder] = true;
    for (std::size_t number = tree.nodes.size(); --number > 0;)
        if (isPrograms[number]) isPrograms[tree.nodes[number].parent] = true;
    std::vector<const HolderNode*> holders = mainHolders(tree);
    std::erase_if(holders, [&](const HolderNode* node) { return !isPrograms[node->number]; });
    return holders;
}

// Sites whose stacks end in one line, as in a wrapper of malloc, would give rows that read alike.
std::vector<HolderNode> joinLookAlikes(const std::vector<const HolderNode*>& holders) {
    std::vector<HolderNode> rows;
    std::map<std::pair<std::string_view, std::string_view>, std::size_t> places;
    for (const HolderNode* node : holders) {
        const std::size_t place =
            node->site == 0
                ? rows.size()
                : places.try_emplace({node->name, node->where}, rows.size()).first->second;
        if (place == rows.size()) {
            rows.push_back(*node);
            continue;
        }
        rows[place].count += node->count;
        rows[place].bytes += node->bytes;
    }
    std::ranges::stable_sort(rows, std::greater{}, &HolderNode::bytes);
    return rows;
}

// A variable is known by its name, so its row says where the blocks come from.
std::string remarkOn(const Capture& capture, const HolderTree& tree, const HolderNode& node,
                     std::span<const HolderNode> listed) {
    if (node.site != 0) return node.where.empty() ? "" : "via " + node.where;
    if (std::ranges::any_of(listed,
                            [&](const HolderNode& other) { return other.parent == node.number; }))
        return "including its members below";
    const Holders sites = sitesUnder(capture, *tree.scan, node.number, true, {1});
    if (sites.groups.empty() || sites.groups.front().stack == 0) return "";
    return (sites.groupCount() > 1 ? "most from " : "from ") +
           stackSummary({capture, sites.groups.front().stack}).inWords();
}

std::string momentOf(const Capture& capture, const protocol::ScanInfo& info) {
    if (info.moment == ScanMoment::OnRequest) return "at " + formatDuration(info.time);
    if (overviewOf(capture).process.wasAttached) return "at the end";
    if (info.moment == ScanMoment::AtExit) return "at exit";
    // A scan that many frees have led to has a doubt, and may be from well before the exit.
    return info.doubt.empty() ? "as the program began to exit"
                              : "at " + formatDuration(info.time) + ", before the program freed it";
}

}  // namespace

std::string sumOfLeaks(const Sheet& sheet, const Leaks& leaks) {
    const std::uint64_t unjudged = leaks.leaked.count - leaks.lostCount;
    if (leaks.lostCount == 0)
        return sheet.sum(leaks.leaked) + (unjudged > 0 ? ", never freed" : "");
    std::string sum = sheet.bytes(leaks.lostBytes) + " lost in " + sheet.blocks(leaks.lostCount);
    if (unjudged == 0) return sum;
    return fmt::format("{}, and {} never freed in {}", sum,
                       sheet.bytes(leaks.leaked.bytes - leaks.lostBytes), sheet.blocks(unjudged));
}

void writeLeaks(Sheet& sheet, const Leaks& leaks, std::size_t depth) {
    writeLeakLists(sheet, leaks, depth);
    writeGrounds(sheet, leaks);
    writeRuntime(sheet, leaks);
    writeSuppressed(sheet, leaks);
}

void writeHolderSection(Sheet& sheet, const ScanPtr& scan, const Leaks& leaks) {
    if (!scan) return;
    const HolderTree tree = buildHolderTree(sheet.capture, scan);
    const std::vector<HolderNode> holders = joinLookAlikes(programsHolders(tree, leaks));
    if (holders.empty()) return;
    sheet.page.heading("Holders",
                       "what keeps the reachable memory, " + momentOf(sheet.capture, scan->info));
    Table table({{Left}, {Elastic}});
    for (const HolderNode& node : firstOf(holders, sheet.top)) {
        const bool isPlural = node.site != 0 || node.name.find(' ') != std::string::npos;
        table.add({fmt::format("{} {} {} in {}", clip(printable(node.name), kHolderNameWidth),
                               isPlural ? "hold" : "holds", sheet.bytes(node.bytes),
                               sheet.blocks(node.count)),
                   remarkOn(sheet.capture, tree, node, firstOf(holders, sheet.top))});
    }
    sheet.page.table(table);
    sheet.countTheRest(holders.size(), sheet.top);
    sheet.sayOnce(scan->info.doubt);
}

void writeRequestedScan(Sheet& sheet, const Leaks& leaks) {
    const protocol::ScanInfo& info = leaks.scan->info;
    sheet.page.heading("Scan " + momentOf(sheet.capture, info),
                       leaks.lostCount > 0 ? sumOfLeaks(sheet, leaks) : "no lost block");
    sheet.page.line(fmt::format("The program was still running, and stood still for {}.",
                                formatDuration(info.pause)));
    writeLeaks(sheet, leaks, kShortStack);
}

}  // namespace tidemark::server

// The answer to a question: a list or a tree, and histograms.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "server/base/format.hpp"
#include "server/output/report/answers.hpp"
#include "server/output/report/sheet.hpp"
#include "server/output/report/stack_lines.hpp"

namespace tidemark::server {
namespace {

using enum Table::Style;

constexpr std::size_t kBarWidth = 30;
constexpr std::size_t kRunShown = 2;  // at each end of a run of levels that do not branch

// Deeper branches must leave room for their names, so a number takes the place of their indent.
constexpr std::size_t kMostIndentedForks = 20;

// Shows the paths to the `top` weightiest ends of a tree, without the slight branches beside them.
class TreeWriter {
public:
    TreeWriter(const Sheet& sheet, const Question& question, const Tree& tree)
        : sheet_(sheet),
          question_(question),
          tree_(tree),
          byCount_(goesByCount(question.metric)),
          shown_(tree.nodes.size()) {
        choose();
    }

    void write() {
        queueChildren(tree_.nodes.front(), "", 0);
        while (!queued_.empty()) {
            const Branch branch = std::move(queued_.back());
            queued_.pop_back();
            if (branch.node != nullptr)
                addBranch(branch);
            else
                addRow(branch.restCount, branch.restBytes, branch.lead);
        }
        sheet_.page.table(table_);
    }

private:
    // A node, or else the sum of the children that are not shown.
    struct Branch {
        const TreeNode* node = nullptr;
        std::string lead;
        std::string indent;
        std::size_t forks = 0;  // on the way from the root to its children
        std::uint64_t restCount = 0;
        std::uint64_t restBytes = 0;
    };

    std::uint64_t weightOf(const TreeNode& node) const {
        return byCount_ ? node.count : node.bytes;
    }

    // Under 1%, or less if many ends are asked for.
    bool isSlight(std::uint64_t weight) const {
        return weight < weightOf(tree_.nodes.front()) / std::max<std::size_t>(100, 10 * sheet_.top);
    }

    // Opening a node shows its largest child too, so only the other children cost a branch.
    void choose() {
        std::vector<std::uint32_t> branches;
        for (std::uint32_t index = 1; index < tree_.nodes.size(); ++index)
            if (tree_.nodes[tree_.nodes[index].parent].firstChild != index &&
                !isSlight(weightOf(tree_.nodes[index])))
                branches.push_back(index);
        std::ranges::stable_sort(branches, std::greater{}, [&](std::uint32_t index) {
            return std::pair(weightOf(tree_.nodes[index]), ~tree_.nodes[index].depth);
        });
        branches.resize(std::min(branches.size(), sheet_.top - 1));
        branches.push_back(0);
        for (std::uint32_t index : branches)
            for (shown_[index] = true; tree_.nodes[index].children > 0; shown_[index] = true)
                index = tree_.nodes[index].firstChild;
    }

    void addRow(std::uint64_t count, std::uint64_t bytes, const std::string& name,
                const std::string& location = "") {
        const Scope& scope = question_.set.scope;
        std::string first = sheet_.bytes(bytes, scope);
        std::string second = sheet_.blocks(count, scope);
        if (count == 1 && !second.empty()) second += " ";
        if (byCount_) first.swap(second);
        table_.add({first, formatShare(byCount_ ? count : bytes, weightOf(tree_.nodes.front())),
                    second, name, location});
    }

    // The levels below `node` that have all but a slight part of it.
    std::vector<const TreeNode*> runAfter(const TreeNode& node) const {
        std::vector<const TreeNode*> run;
        for (const TreeNode* last = &node; last->children > 0; run.push_back(last)) {
            last = &tree_.nodes[last->firstChild];
            const std::uint64_t lost = weightOf(node) - weightOf(*last);
            if (lost > 0 && !isSlight(lost)) break;
        }
        return run;
    }

    // A level that is no frame has the user's own name, which is not shortened as a function's is.
    StackLine lineFor(const TreeNode& node) const {
        const SourceFrame& frame = tree_.frames[node.frame];
        const bool isName = question_.grouping != Grouping::Stack && !frame.function.empty() &&
                            frame.file.empty() && frame.module.empty() && frame.offset == 0;
        StackLine line = isName ? StackLine{frame.function} : lineOf(frame);
        line.function += repeatsInWords(node);
        return line;
    }

    // A line with no figures has the same blocks as the line above it.
    void addBranch(const Branch& branch) {
        const TreeNode* counted = branch.node;
        const StackLine first = lineFor(*counted);
        addRow(counted->count, counted->bytes, branch.lead + first.function, first.location);
        const std::vector<const TreeNode*> run = runAfter(*branch.node);
        const std::size_t folded = run.size() > 2 * kRunShown ? run.size() - 2 * kRunShown + 1 : 0;
        for (std::size_t index = 0; index < run.size(); ++index) {
            if (folded > 0 && index == kRunShown - 1) {
                table_.add({"", "", "", branch.indent + "(" + formatCount(folded, "frame") + ")"});
                index += folded;
            }
            const TreeNode& node = *run[index];
            const StackLine line = lineFor(node);
            if (node.count == counted->count && node.bytes == counted->bytes)
                table_.add({"", "", "", branch.indent + line.function, line.location});
            else
                addRow(node.count, node.bytes, branch.indent + line.function, line.location);
            counted = &node;
        }
        queueChildren(*counted, branch.indent, branch.forks);
    }

    void queueChildren(const TreeNode& node, std::string indent, std::size_t forks) {
        if (forks > kMostIndentedForks)
            indent = fmt::format("{:>{}} ", fmt::format("[{}]", forks), 2 * kMostIndentedForks - 1);
        std::vector<const TreeNode*> shown;
        TreeNode rest;
        for (const TreeNode& child : tree_.childrenOf(node)) {
            if (shown_[&child - tree_.nodes.data()] &&
                (node.depth == 0 || !isSlight(weightOf(child)))) {
                shown.push_back(&child);
            } else {
                rest.count += child.count;
                rest.bytes += child.bytes;
                ++rest.children;
            }
        }
        const bool showsRest = rest.children > 0 && !isSlight(weightOf(rest));
        const bool isRoot = node.depth == 0;
        if (showsRest)
            queued_.push_back(
                {nullptr,
                 indent + (isRoot ? "" : "└ ") + "and " + formatCount(rest.children) + " more", "",
                 0, rest.count, rest.bytes});
        for (auto child = shown.rbegin(); child != shown.rend(); ++child) {
            const bool isLast = child == shown.rbegin() && !showsRest;
            if (isRoot)
                queued_.push_back({*child, indent, indent, 1});
            else
                queued_.push_back({*child, indent + (isLast ? "└ " : "├ "),
                                   indent + (isLast ? "  " : "│ "), forks + 1});
        }
    }

    const Sheet& sheet_;
    const Question& question_;
    const Tree& tree_;
    bool byCount_;
    std::vector<bool> shown_;     // by node
    std::vector<Branch> queued_;  // the next one is last
    Table table_{{{Right}, {Right}, {Right}, {Elastic}, {Left}}};
};

std::string barOf(std::uint64_t value, std::uint64_t highest) {
    std::string bar;
    const double cells = static_cast<double>(value) / static_cast<double>(highest) * kBarWidth;
    for (auto left = std::lround(cells); left > 0; --left) bar += "█";
    return bar.empty() && value > 0 ? "▏" : bar;
}

template <class Format>
void writeBins(const Sheet& sheet, const Scope& scope, const std::vector<Bin>& bins,
               const Format& format) {
    if (bins.empty()) return;
    const std::uint64_t highest = std::ranges::max(bins, {}, &Bin::count).count;
    Table table({{Right, "from"}, {Right, "blocks"}, {Right, "bytes"}, {Left}});
    for (const Bin& bin : bins)
        if (bin.count > 0)
            table.add({format(bin.low), sheet.count(bin.count, scope),
                       sheet.bytes(bin.bytes, scope), barOf(bin.count, highest)});
    sheet.page.table(table);
}

void writeHistograms(Sheet& sheet, const Scope& scope, const Histograms& histograms) {
    sheet.page.heading("Sizes", "each row up to twice its start");
    writeBins(sheet, scope, histograms.sizes, formatBytes);
    sheet.page.heading("Lifetimes", histograms.lifetimes.empty()
                                        ? "none of these blocks was freed"
                                        : "each row up to twice its start");
    writeBins(sheet, scope, histograms.lifetimes, formatDuration);
    if (histograms.unfreedCount > 0 && !histograms.lifetimes.empty())
        sheet.page.line(fmt::format("and {}, {}, never freed",
                                    sheet.blocks(histograms.unfreedCount, scope),
                                    sheet.bytes(histograms.unfreedBytes, scope)));
    sheet.sayOnce(histograms.caveat);
}

}  // namespace

void writeSelection(Sheet& sheet, const Question& question, const Selection& selection) {
    const Holders& holders = selection.holders;
    const Scope& scope = question.set.scope;
    const bool unknown = holders.groups.empty() && !holders.caveat.empty();
    sheet.page.heading("Blocks",
                       fmt::format("{}, {}", unknown ? "none known" : sheet.sum(holders, scope),
                                   question.description));
    if (selection.tree && !holders.groups.empty())
        TreeWriter(sheet, question, *selection.tree).write();
    else if (!selection.histograms)
        writeHolders(sheet, holders, {question.grouping, goesByCount(question.metric)});
    sheet.sayOnce(holders.caveat);
    if (selection.histograms && sheet.overview.process.unknown.lifetimes)
        sheet.sayOnce(selection.histograms->caveat);
    else if (selection.histograms && !holders.groups.empty())
        writeHistograms(sheet, scope, *selection.histograms);
}

}  // namespace tidemark::server

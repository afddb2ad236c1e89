#include "viewer/tabs/tree_view.hpp"

#include "viewer/widgets/cells.hpp"

namespace tidemark::viewer {
namespace {

struct TreeColumn {
    enum { Name, Self, Other, Total };
};

// A chain of only children moves in just a little, so that a deep stack still fits.
constexpr int kForkIndent = 16;
constexpr int kChainIndent = 5;
constexpr int kDeepestChainIndent = 320;  // past it, only forks move in

std::vector<Column> treeColumns(const Subject& subject) {
    const QString bytes = subject.set.isLive() ? "Size" : "Allocated";
    return {{server::isByStack(subject.grouping) ? "Function" : groupColumnTitle(subject.grouping)},
            {"Its own", 96, true},
            {subject.byCount() ? bytes : "Blocks", 96, true},
            {subject.byCount() ? "Allocations" : bytes, 220, true, 136}};
}

class TreeRows : public ListRows {
public:
    TreeRows(BranchesPtr branches, const std::unordered_map<std::uint64_t, bool>& opened)
        : branches_(std::move(branches)) {
        std::vector<Line> waiting;
        const auto addChildren = [&](const server::TreeNode& parent, int indent) {
            const auto children = branches_->tree.childrenOf(parent);
            for (auto child = children.rbegin(); child != children.rend(); ++child) {
                const auto choice = opened.find(child->key);
                waiting.push_back(
                    {&*child, indent,
                     choice == opened.end() ? opensByItself(*child, parent) : choice->second});
            }
        };
        addChildren(branches_->root(), 0);
        while (!waiting.empty()) {
            const Line line = lines_.emplace_back(waiting.back());
            waiting.pop_back();
            if (!line.open) continue;
            const bool chain =
                line.node->children == 1 && server::isByStack(branches_->subject.grouping);
            const int chainIndent = line.indent < kDeepestChainIndent ? kChainIndent : 0;
            addChildren(*line.node, line.indent + (chain ? chainIndent : kForkIndent));
        }
    }

    std::size_t size() const override { return lines_.size(); }
    std::uint64_t key(std::size_t row) const override { return lines_[row].node->key; }

    Cell cell(std::size_t row, int column) const override {
        const server::TreeNode& node = *lines_[row].node;
        const bool byCount = branches_->subject.byCount();
        const auto figure = [&](bool isCount, std::uint64_t count, std::uint64_t bytes) {
            if (isCount && server::overviewOf(*branches_->capture).process.unknown.blocks)
                return Cell{};
            return isCount ? countCell(count, branches_->estimate())
                           : bytesCell(bytes, branches_->estimate());
        };
        switch (column) {
            case TreeColumn::Name: return nameCell(lines_[row]);
            case TreeColumn::Self:
                return node.selfCount == 0 ? Cell{}
                                           : figure(byCount, node.selfCount, node.selfBytes);
            case TreeColumn::Other: return figure(!byCount, node.count, node.bytes);
            default:
                return withShare(figure(byCount, node.count, node.bytes),
                                 branches_->weightOf(branches_->root()));
        }
    }

    bool usesColumn(int column) const override {
        return column != TreeColumn::Self || !branches_->bottomUp;
    }

    Pick pickOf(std::size_t row) const override { return branches_->pickOf(*lines_[row].node); }

    std::optional<std::size_t> rowOf(const Pick& pick) const override {
        if (!pick.group) return std::nullopt;
        return placeOf(lines_,
                       [&](const Line& line) { return line.node->key == pick.group->group.key; });
    }

    void reconcile(Selection& selection) const override { branches_->reconcile(selection); }

private:
    struct Line {
        const server::TreeNode* node = nullptr;
        int indent = 0;
        bool open = false;
    };

    // A chain opens as one, and from the top so does the path that holds the most.
    bool opensByItself(const server::TreeNode& node, const server::TreeNode& parent) const {
        if (parent.children == 1) return true;
        return !branches_->bottomUp && server::isByStack(branches_->subject.grouping) &&
               2 * branches_->weightOf(node) > branches_->weightOf(branches_->root());
    }

    Cell nameCell(const Line& line) const {
        Cell cell = branches_->nameOf(*line.node);
        cell.indent = line.indent;
        cell.fold = line.node->children == 0 ? Fold::Leaf : line.open ? Fold::Open : Fold::Closed;
        return cell;
    }

    BranchesPtr branches_;
    std::vector<Line> lines_;
};

}  // namespace

TreeView::TreeView(Workspace& workspace) : ListView(workspace, treeColumns({}), std::nullopt, 24) {
    onFolded = [this](std::size_t row, bool open) {
        opened_[rows()->key(row)] = open;
        setBranches(branches_, Urgency::Live);
    };
}

void TreeView::setBranches(BranchesPtr branches, Urgency urgency) {
    if (branches_ && branches_->bottomUp != branches->bottomUp) opened_.clear();
    branches_ = std::move(branches);
    setColumns(treeColumns(branches_->subject));
    setRows(std::make_shared<TreeRows>(branches_, opened_), urgency);
}

}  // namespace tidemark::viewer

// Groups of blocks: the leaks, the holders at some time, and the busiest sites.
#include "viewer/lists/cells.hpp"
#include "viewer/lists/list_kind.hpp"
#include "viewer/widgets/text.hpp"

namespace tidemark::viewer {
namespace {

using SetKind = server::BlockSet::Kind;

struct HolderColumn {
    enum { Site, Label, Pool, Count, Bytes };
};

QString titleOf(const server::Overview& overview, const ListOptions& options) {
    const server::BlockSet& set = options.question;
    const bool whole = set.scope.kind == server::Scope::Kind::Total;
    const QString scope = scopeText(overview, set.scope);
    switch (set.kind) {
        case SetKind::LiveAtEnd:
            if (options.live) return "Live now";
            return overview.ended ? "Leaks: never freed" : "Alive where the capture stops";
        case SetKind::LiveAtPeak: return "Holders of the peak" + (whole ? "" : " of " + scope);
        case SetKind::LiveAtTime:
            return "Alive at " + instantText(set.range.begin, 1000) + (whole ? "" : " in " + scope);
        case SetKind::LeakedInRange:
            return "Allocated from " + rangeText(set.range) + " and still alive";
        case SetKind::Allocated: return "All allocations, freed or not";
    }
    return {};
}

QString emptyTextOf(const server::Overview& overview, const ListOptions& options) {
    if (overview.total.allocations == 0) return "No allocation has been recorded.";
    switch (options.question.kind) {
        case SetKind::LiveAtEnd: return "Every block has been freed.";
        case SetKind::LeakedInRange: return "No block allocated in this range is still alive.";
        default: return "No block was alive then.";
    }
}

class HolderRows : public ListRows {
public:
    HolderRows(server::CapturePtr capture, const ListOptions& options, const std::stop_token& stop)
        : capture_(std::move(capture)),
          options_(options),
          holders_(server::findHolders(*capture_, options.question, options.grouping, stop)) {
        if (!busiest()) return;
        std::ranges::stable_sort(holders_.groups, std::greater(), &server::HolderGroup::count);
    }

    std::size_t size() const override { return holders_.groups.size(); }
    std::uint64_t key(std::size_t row) const override { return holders_.groups[row].key; }

    Cell cell(std::size_t row, int column) const override {
        const server::HolderGroup& group = holders_.groups[row];
        switch (column) {
            case HolderColumn::Site: return siteCell(group);
            case HolderColumn::Label: return textCell(group.label);
            case HolderColumn::Pool: return textCell(group.poolName);
            case HolderColumn::Count:
                return busiest()
                           ? withShare(countCell(group.count), static_cast<double>(holders_.count))
                           : countCell(group.count);
            default:
                return busiest()
                           ? bytesCell(group.bytes)
                           : withShare(bytesCell(group.bytes), static_cast<double>(holders_.bytes));
        }
    }

    bool matches(std::size_t row, const QString& word) const override {
        const server::HolderGroup& group = holders_.groups[row];
        const auto siteMatches = [&](server::SiteIndex index) {
            const server::SiteInfo site = server::describeSite(*capture_, index);
            return textMatches(site.label, word) ||
                   (site.stack != group.stack && stackMatches(*capture_, site.stack, word));
        };
        return textMatches(group.poolName, word) || stackMatches(*capture_, group.stack, word) ||
               std::ranges::any_of(group.sites, siteMatches);
    }

    Caption caption() const override {
        const server::Overview& overview = server::overviewOf(*capture_);
        const QString caveat = displayText(holders_.caveat);
        return {titleOf(overview, options_),
                bytesText(holders_.bytes) + " in " + counted(holders_.count, "block"),
                caveat.isEmpty() ? emptyTextOf(overview, options_) : "Nothing can be listed.",
                caveat};
    }

    bool usesColumn(int column) const override {
        if (column != HolderColumn::Label) return true;
        return options_.grouping != server::Grouping::Label &&
               std::ranges::any_of(holders_.groups,
                                   [](const auto& group) { return !group.label.empty(); });
    }

    Pick pickOf(std::size_t row) const override {
        return {.group = {{holders_.groups[row], options_.question, options_.grouping}}};
    }

    std::optional<std::size_t> rowOf(const Pick& pick) const override {
        const auto found = std::ranges::find_if(holders_.groups, [&](const auto& group) {
            if (pick.block) return std::ranges::binary_search(group.sites, pick.block->site);
            return pick.group && pick.group->group.key == group.key;
        });
        if (found == holders_.groups.end()) return std::nullopt;
        return found - holders_.groups.begin();
    }

    void reconcile(Selection& selection) const override {
        std::optional<PickedGroup> picked = selection.pick().group;
        if (const std::optional<std::size_t> row = rowOf(selection.pick())) {
            picked = pickOf(*row).group;
        } else if (picked && picked->set == options_.question &&
                   picked->grouping == options_.grouping) {
            // All its blocks are freed; it stays picked in case more come.
            picked->group.count = picked->group.bytes = 0;
        } else {
            picked.reset();
        }
        selection.updateGroup(std::move(picked));
    }

private:
    bool busiest() const { return options_.question.kind == SetKind::Allocated; }

    static Cell textCell(const std::string& text) {
        return {.text = displayText(text), .tooltip = displayText(text)};
    }

    Cell siteCell(const server::HolderGroup& group) const {
        Cell cell = stackCell(*capture_, group.stack);
        if (options_.grouping == server::Grouping::Label) {
            const QString where = (group.sites.size() > 1 ? "largest site: " : "") + cell.text;
            cell =
                group.label.empty() ? Cell{.text = "No label", .dim = true} : textCell(group.label);
            cell.note = where;
        }
        if (group.unusedRest) cell.text += " (unused part)";
        return cell;
    }

    server::CapturePtr capture_;
    ListOptions options_;
    server::Holders holders_;
};

}  // namespace

ListKind holderList() {
    return {.name =
                [](const server::Overview&, const ListOptions& options) {
                    const SetKind kind = options.question.kind;
                    if (kind == SetKind::LiveAtPeak || kind == SetKind::LiveAtTime)
                        return "Holders";
                    return options.live ? "Live blocks" : "Leaks";
                },
            .columns = {{"Allocated by"},
                        {"Label", 124, false, 84},
                        {"Pool", 92, false, 72},
                        {"Blocks", 80, true},
                        {"Size", 212, true, 128}},
            .naturalColumn = HolderColumn::Bytes,
            .grouped = true,
            .find =
                [](const server::CapturePtr& capture, const ListOptions& options,
                   const std::stop_token& stop) {
                    return std::make_shared<HolderRows>(capture, options, stop);
                }};
}

ListKind busiestList() {
    ListKind kind = holderList();
    kind.name = [](const server::Overview&, const ListOptions&) { return "Busiest sites"; };
    kind.columns[HolderColumn::Count] = {"Allocations", 200, true, 128};
    kind.columns[HolderColumn::Bytes] = {"Allocated", 92, true};
    kind.naturalColumn = HolderColumn::Count;
    kind.find = [find = kind.find](const server::CapturePtr& capture, ListOptions options,
                                   const std::stop_token& stop) {
        options.question = {SetKind::Allocated};
        return find(capture, options, stop);
    };
    return kind;
}

}  // namespace tidemark::viewer

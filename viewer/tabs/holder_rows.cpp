// Groups of blocks, one in each row.
#include "server/analysis/caveats.hpp"
#include "viewer/tabs/row_headlines.hpp"
#include "viewer/tabs/subject.hpp"
#include "viewer/widgets/cells.hpp"
#include "viewer/wording/scans.hpp"
#include "viewer/wording/text.hpp"

namespace tidemark::viewer {
namespace {

struct HolderColumn {
    enum { Site, Label, Pool, Count, Bytes };
};

// Why each group is no leak, if the subject is about those that are none.
std::vector<std::string> reasonsOf(const Subject& subject, const server::Leaks& leaks) {
    std::vector<std::string> reasons;
    if (subject.measure == Measure::Runtime) {
        reasons.assign(leaks.purposes.begin(), leaks.purposes.end());
    } else if (subject.measure == Measure::Suppressed) {
        for (const std::size_t rule : leaks.suppressedBy)
            reasons.push_back("leak:" + leaks.rules[rule].rule.pattern);
    }
    return reasons;
}

class HolderRows : public ListRows {
public:
    HolderRows(server::CapturePtr capture, Subject subject, server::Holders holders,
               std::vector<std::string> reasons)
        : capture_(std::move(capture)),
          subject_(std::move(subject)),
          holders_(std::move(holders)),
          reasons_(std::move(reasons)) {
        if (subject_.byCount())
            std::ranges::stable_sort(holders_.groups, std::greater(), &server::HolderGroup::count);
        headlines_ =
            RowHeadlines(holders_.groups.size(), subject_.grouping, [this](std::size_t row) {
                return RowHeadlines::Row{*capture_, holders_.groups[row]};
            });
    }

    std::size_t size() const override { return holders_.groups.size(); }
    std::uint64_t key(std::size_t row) const override { return holders_.groups[row].key; }

    Cell cell(std::size_t row, int column) const override {
        const server::HolderGroup& group = holders_.groups[row];
        const bool estimate = server::isEstimate(server::overviewOf(*capture_), group);
        switch (column) {
            case HolderColumn::Site: return siteCell(row);
            case HolderColumn::Label:
                if (subject_.showsStandings()) return standingCell(group, estimate);
                return textCell(reasons_.empty() ? group.label : reasons_[row]);
            case HolderColumn::Pool:
                return group.pool == 0 ? Cell{.text = "several", .dim = true}
                                       : textCell(group.poolName);
            case HolderColumn::Count:
                return shared(countCell(group.count, estimate), column, holders_.count);
            default: return shared(bytesCell(group.bytes, estimate), column, holders_.bytes);
        }
    }

    bool usesColumn(int column) const override {
        if (column == HolderColumn::Count)
            return !server::overviewOf(*capture_).process.unknown.blocks;
        if (column == HolderColumn::Pool) return subject_.grouping != server::Grouping::Pool;
        if (column != HolderColumn::Label || !reasons_.empty() || subject_.showsStandings())
            return true;
        return server::isByStack(subject_.grouping) &&
               !std::ranges::all_of(holders_.groups, &std::string::empty,
                                    &server::HolderGroup::label);
    }

    Pick pickOf(std::size_t row) const override {
        return {.group = subject_.picked(holders_.groups[row], false)};
    }

    std::optional<std::size_t> rowOf(const Pick& pick) const override {
        const std::optional<server::Standing> standing = standingOf(pick);
        const auto holding = [&](server::SiteIndex site, server::ThreadIndex thread) {
            return placeOf(holders_.groups, [&](const server::HolderGroup& group) {
                return std::ranges::binary_search(group.sites, site) &&
                       (group.thread == 0 || group.thread == thread) &&
                       (!standing || group.standing == standing);
            });
        };
        if (pick.block) return holding(pick.block->site, pick.block->thread);
        if (!pick.group || pick.group->isBranch) return std::nullopt;
        const server::HolderGroup& picked = pick.group->group;
        const auto same =
            placeOf(holders_.groups, [&](auto& one) { return one.key == picked.key; });
        if (same || pick.group->grouping != subject_.grouping || picked.sites.empty()) return same;
        // A Python line's row has the key of its largest stack, which may change.
        return holding(picked.sites.front(), picked.thread);
    }

    void reconcile(Selection& selection) const override {
        std::optional<PickedGroup> picked = selection.pick().group;
        if (const std::optional<std::size_t> row = rowOf(selection.pick())) {
            picked = pickOf(*row).group;
        } else if (picked && subject_.live && !picked->isBranch && subject_.isAbout(*picked)) {
            // All its blocks are freed; it stays picked in case more come.
            picked->group.count = picked->group.bytes = 0;
        } else {
            picked.reset();
        }
        selection.updateGroup(std::move(picked));
    }

private:
    // The label joins the site if a verdict or a holder has its column.
    Cell siteCell(std::size_t row) const {
        const server::HolderGroup& group = holders_.groups[row];
        Cell cell = groupCell(group, subject_.grouping, headlines_[row]);
        if (subject_.showsStandings()) {
            cell.note = dotted({displayText(group.label), cell.note});
            cell.tooltip = dotted({cell.text, cell.note});
        }
        return cell;
    }

    // It tells apart the rows of one site. A block that was not judged may go with any of them.
    std::optional<server::Standing> standingOf(const Pick& pick) const {
        if (!subject_.showsStandings()) return std::nullopt;
        if (!pick.block) return pick.group ? pick.group->group.standing : std::nullopt;
        const server::Time judgedAt =
            subject_.scan ? subject_.scan->info.time : server::Block::kAlive;
        if (pick.block->end < judgedAt) return std::nullopt;
        return server::standingOf(*capture_, subject_.scan, *pick.block);
    }

    Cell shared(const Cell& cell, int column, std::uint64_t whole) const {
        const bool isWeight = (column == HolderColumn::Count) == subject_.byCount();
        return isWeight ? withShare(cell, static_cast<double>(whole)) : cell;
    }

    server::CapturePtr capture_;
    Subject subject_;
    server::Holders holders_;
    std::vector<std::string> reasons_;
    RowHeadlines headlines_;
};

}  // namespace

ListRowsPtr holderRows(server::CapturePtr capture, Subject subject, server::Holders holders,
                       const std::optional<server::Leaks>& leaks) {
    std::vector<std::string> reasons;
    if (leaks) reasons = reasonsOf(subject, *leaks);
    return std::make_shared<HolderRows>(std::move(capture), std::move(subject), std::move(holders),
                                        std::move(reasons));
}

std::vector<Column> holderColumns(const Subject& subject) {
    std::vector<Column> columns{{groupColumnTitle(subject.grouping)},
                                {"Label", 124, false, 84},
                                {"Pool", 104, false, 72},
                                {"Blocks", 88, true},
                                {subject.set.isLive() ? "Size" : "Allocated", 220, true, 136}};
    if (subject.measure == Measure::Runtime) columns[HolderColumn::Label] = {"Kept for", 160};
    if (subject.measure == Measure::Suppressed) columns[HolderColumn::Label] = {"Rule", 160};
    if (subject.showsStandings()) {
        columns[HolderColumn::Label] = {subject.listsLeaks() ? "Verdict" : "Held by", 204, false,
                                        120};
        columns[HolderColumn::Pool] = {"Pool", 84, false, kDropped};
    }
    if (subject.byCount()) {
        columns[HolderColumn::Count] = {"Allocations", 212, true, 136};
        columns[HolderColumn::Bytes] = {"Allocated", 96, true};
    }
    return columns;
}

int holderOrder(const Subject& subject) {
    if (subject.showsStandings() && subject.listsLeaks()) return HolderColumn::Label;
    return subject.byCount() ? HolderColumn::Count : HolderColumn::Bytes;
}

}  // namespace tidemark::viewer

#include "viewer/tabs/changes.hpp"

#include "server/analysis/caveats.hpp"
#include "server/analysis/compare/difference.hpp"
#include "server/base/format.hpp"
#include "viewer/tabs/row_headlines.hpp"
#include "viewer/widgets/cells.hpp"
#include "viewer/wording/text.hpp"

namespace tidemark::viewer {
namespace {

struct ChangeColumn {
    enum { Site, Label, Before, After, Count, Bytes };
};
static_assert(ChangeColumn::Bytes == kChangeColumn);

server::Holders holdersOf(const Side& side, const std::stop_token& stop) {
    const Subject& subject = side.subject;
    if (!subject.sortsLeaks())
        return server::findHolders(*side.capture, subject.set, subject.grouping, stop);
    server::Leaks leaks = subject.findLeaks(*side.capture, stop);
    if (subject.measure == Measure::Leaks || leaks.reachable.groups.empty())
        return std::move(leaks.leaked);
    // Lost or not, so that a capture with a scan compares with one that has none.
    std::ranges::move(leaks.reachable.groups, std::back_inserter(leaks.leaked.groups));
    return server::findHolders(*side.capture, server::narrowedTo(subject.set, leaks.leaked),
                               subject.grouping, stop);
}

QString caveatOn(const Side& before, const Side& after) {
    if (after.subject.measure != Measure::Leaks ||
        !server::verdictScanOf(*before.capture) == !server::verdictScanOf(*after.capture))
        return {};
    return "Only one of these captures was scanned. The other counts every block that was never "
           "freed as a leak.";
}

class ChangeRows : public ListRows {
public:
    ChangeRows(Side before, Side after, std::vector<server::Change> changes)
        : before_(std::move(before)), after_(std::move(after)), changes_(std::move(changes)) {
        headlines_ =
            RowHeadlines(changes_.size(), after_.subject.grouping, [this](std::size_t row) {
                const server::Change& change = changes_[row];
                return RowHeadlines::Row{
                    *sideOf(change).capture, namedBy(change),
                    server::RowStacks{*before_.capture, change.before.stack, change.before.sites}};
            });
    }

    std::size_t size() const override { return changes_.size(); }
    // Each capture numbers its groups by itself, so those of the other are set apart.
    std::uint64_t key(std::size_t row) const override {
        const std::uint64_t own = namedBy(changes_[row]).key;
        return isAbsent(changes_[row]) ? ~own : own;
    }

    Cell cell(std::size_t row, int column) const override {
        const server::Change& change = changes_[row];
        const bool wasEstimate = server::isEstimate(overviewOf(*before_.capture), change.before);
        const bool isEstimate = server::isEstimate(overviewOf(*after_.capture), change.after);
        const auto signedCell = [&](std::int64_t value, const std::string& text) {
            return Cell{.text = estimated(wasEstimate || isEstimate, displayText(text)),
                        .value = static_cast<double>(value)};
        };
        switch (column) {
            case ChangeColumn::Site:
                return groupCell(namedBy(change), after_.subject.grouping, headlines_[row]);
            case ChangeColumn::Label: return textCell(namedBy(change).label);
            case ChangeColumn::Before: return sizeCell(change.before, wasEstimate);
            case ChangeColumn::After: return sizeCell(change.after, isEstimate);
            case ChangeColumn::Count:
                if (!server::bothKnowBlocks(*before_.capture, *after_.capture)) return {};
                return signedCell(change.count(), server::formatCountChange(change.count()));
            default: {
                Cell cell =
                    withBar(signedCell(change.bytes(), server::formatByteChange(change.bytes())),
                            std::abs(static_cast<double>(changes_.front().bytes())));
                cell.value = std::abs(cell.value);
                return cell;
            }
        }
    }

    bool usesColumn(int column) const override {
        return column != ChangeColumn::Label || (isByStack(after_.subject.grouping) &&
                                                 std::ranges::any_of(changes_, [](const auto& one) {
                                                     return !namedBy(one).label.empty();
                                                 }));
    }

    Pick pickOf(std::size_t row) const override {
        const server::Change& change = changes_[row];
        const PickedGroup group = sideOf(change).subject.picked(namedBy(change), false);
        if (!isAbsent(change)) return {.group = group};
        return {.absent = AbsentGroup{before_.capture, before_.captureName, group}};
    }

    std::optional<std::size_t> rowOf(const Pick& pick) const override {
        if (!pick.group && !pick.absent) return std::nullopt;
        const std::uint64_t sought = (pick.absent ? pick.absent->group : *pick.group).group.key;
        return placeOf(changes_, [&](const server::Change& change) {
            return isAbsent(change) == pick.absent.has_value() && namedBy(change).key == sought;
        });
    }

    void reconcile(Selection& selection) const override {
        const std::optional<std::size_t> row = rowOf(selection.pick());
        if (!selection.pick().absent) {
            selection.updateGroup(row ? pickOf(*row).group : std::nullopt);
        } else if (row) {
            selection.updatePick(pickOf(*row));
        } else {
            selection.setPick({});
        }
    }

private:
    bool isAbsent(const server::Change& change) const {
        return sideOf(change).capture != after_.capture;
    }
    static const server::HolderGroup& namedBy(const server::Change& change) {
        return change.isGone() ? change.before : change.after;
    }
    const Side& sideOf(const server::Change& change) const {
        return change.isGone() ? before_ : after_;
    }
    static Cell sizeCell(const server::HolderGroup& group, bool estimate) {
        return group.count == 0 ? Cell{.text = "—", .dim = true} : bytesCell(group.bytes, estimate);
    }

    Side before_;
    Side after_;
    std::vector<server::Change> changes_;
    RowHeadlines headlines_;
};

}  // namespace

std::vector<Column> changeColumns(server::Grouping grouping) {
    return {{groupColumnTitle(grouping)}, {"Label", 110, false, kDropped},
            {"Before", 88, true},         {"After", 88, true},
            {"Blocks", 80, true},         {"Change", 170, true, 100}};
}

TableAnswer findChanges(const Side& before, const Side& after, const std::stop_token& stop) {
    const server::Holders was = holdersOf(before, stop);
    const server::Holders is = holdersOf(after, stop);
    server::Difference difference = server::findDifference(
        {*before.capture, was}, {*after.capture, is}, after.subject.grouping, stop);
    const bool estimate = server::isEstimate(overviewOf(*before.capture)) ||
                          server::isEstimate(overviewOf(*after.capture));
    const QString change = displayText(server::formatByteChange(difference.bytes));
    return {
        std::make_shared<ChangeRows>(before, after, std::move(difference.changes)),
        {.summary = QString("%1 (%2 to %3)")
                        .arg(estimated(estimate, change), estimated(estimate, bytesText(was.bytes)),
                             estimated(estimate, bytesText(is.bytes))),
         .whenEmpty = "Nothing differs.",
         .caveat = joinSentences(
             {displayText(was.caveat.empty() ? is.caveat : was.caveat), caveatOn(before, after)})}};
}

}  // namespace tidemark::viewer

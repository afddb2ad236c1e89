// Unmatched frees, doubled addresses and the like, by stack.
#include <QHashFunctions>
#include <numeric>

#include "server/text/format.hpp"
#include "viewer/lists/cells.hpp"
#include "viewer/lists/list_kind.hpp"
#include "viewer/widgets/text.hpp"

namespace tidemark::viewer {
namespace {

struct AnomalyColumn {
    enum { Site, Kind, Pool, FirstTime, Count };
};

std::uint64_t keyOf(const server::AnomalyGroup& group) {
    return qHashMulti(0, static_cast<int>(group.kind), group.poolName, group.stack,
                      group.earlierStack, group.firstTime);
}

std::uint64_t totalOf(const server::Overview& overview) {
    return std::reduce(overview.anomalyCounts.begin(), overview.anomalyCounts.end());
}

class AnomalyRows : public ListRows {
public:
    explicit AnomalyRows(server::CapturePtr capture)
        : capture_(std::move(capture)), groups_(server::anomalyGroups(*capture_)) {}

    std::size_t size() const override { return groups_.size(); }
    std::uint64_t key(std::size_t row) const override { return keyOf(groups_[row]); }

    Cell cell(std::size_t row, int column) const override {
        const server::AnomalyGroup& group = groups_[row];
        switch (column) {
            case AnomalyColumn::Site: return stackCell(*capture_, group.stack);
            case AnomalyColumn::Kind: return {.text = displayText(server::describe(group.kind))};
            case AnomalyColumn::Pool: return {.text = displayText(group.poolName)};
            case AnomalyColumn::FirstTime:
                return {.text = instantText(group.firstTime),
                        .value = static_cast<double>(group.firstTime)};
            default: return countCell(group.count);
        }
    }

    bool matches(std::size_t row, const QString& word) const override {
        const server::AnomalyGroup& group = groups_[row];
        return cell(row, AnomalyColumn::Kind).text.contains(word, Qt::CaseInsensitive) ||
               textMatches(group.poolName, word) || stackMatches(*capture_, group.stack, word) ||
               stackMatches(*capture_, group.earlierStack, word);
    }

    Caption caption() const override {
        return {"Events that do not add up",
                counted(totalOf(server::overviewOf(*capture_)), "event"),
                "No anomalies: every free matched a live block."};
    }

    Pick pickOf(std::size_t row) const override { return {.anomaly = groups_[row]}; }

    std::optional<std::size_t> rowOf(const Pick& pick) const override {
        if (!pick.anomaly) return std::nullopt;
        const auto found = std::ranges::find(groups_, keyOf(*pick.anomaly), keyOf);
        if (found == groups_.end()) return std::nullopt;
        return found - groups_.begin();
    }

    void reconcile(Selection& selection) const override {
        const std::optional<std::size_t> row = rowOf(selection.pick());
        if (row && groups_[*row].count != selection.pick().anomaly->count) {
            selection.updatePick(pickOf(*row));
        }
    }

private:
    server::CapturePtr capture_;
    std::vector<server::AnomalyGroup> groups_;
};

}  // namespace

ListKind anomalyList() {
    return {.name =
                [](const server::Overview& overview, const ListOptions&) {
                    return "Anomalies (" + countText(totalOf(overview)) + ")";
                },
            .columns = {{"Where"},
                        {"Kind", 180, false, 140},
                        {"Pool", 100, false, 72},
                        {"First at", 96, true},
                        {"Count", 88, true, 72}},
            .naturalColumn = AnomalyColumn::Count,
            .find = [](const server::CapturePtr& capture, const ListOptions&,
                       const std::stop_token&) { return std::make_shared<AnomalyRows>(capture); }};
}

}  // namespace tidemark::viewer

// Unmatched frees, doubled addresses and the like, by stack.
#include <QHashFunctions>
#include <numeric>

#include "server/base/format.hpp"
#include "viewer/tabs/tab.hpp"
#include "viewer/widgets/cells.hpp"
#include "viewer/wording/text.hpp"

namespace tidemark::viewer {
namespace {

struct AnomalyColumn {
    enum { Site, Kind, Pool, FirstTime, Count };
};

std::uint64_t keyOf(const server::AnomalyGroup& group) {
    return qHashMulti(0, static_cast<int>(group.kind), group.poolName, group.stack,
                      group.earlierStack, group.firstTime);
}

// An anomaly has no block, so only the filter's text and pools can apply.
bool passes(const server::Capture& capture, const server::AnomalyGroup& group,
            const server::Filter& filter) {
    const auto holds = [sought = QString::fromStdString(filter.text)](std::string_view text) {
        return displayText(text).contains(sought, Qt::CaseInsensitive);
    };
    const auto names = [&](server::StackIndex stack) {
        return std::ranges::any_of(server::foldedFramesOf(capture, stack), [&](const auto& frame) {
            return holds(frame.function) || holds(frame.file);
        });
    };
    const auto isItsPool = [&](server::PoolId id) {
        const server::PoolInfo* pool = findPool(server::overviewOf(capture), id);
        return pool && pool->definition.name == group.poolName;
    };
    return (filter.pools.empty() || std::ranges::any_of(filter.pools, isItsPool)) &&
           (holds(server::describe(group.kind)) || holds(group.poolName) || names(group.stack) ||
            names(group.earlierStack));
}

class AnomalyRows : public ListRows {
public:
    AnomalyRows(server::CapturePtr capture, std::vector<server::AnomalyGroup> groups)
        : capture_(std::move(capture)), groups_(std::move(groups)) {}

    std::size_t size() const override { return groups_.size(); }
    std::uint64_t key(std::size_t row) const override { return keyOf(groups_[row]); }

    Cell cell(std::size_t row, int column) const override {
        const server::AnomalyGroup& group = groups_[row];
        switch (column) {
            case AnomalyColumn::Site:
                return stackCell(headlineOf({*capture_, group.stack}), group.stack);
            case AnomalyColumn::Kind: return {.text = displayText(server::describe(group.kind))};
            case AnomalyColumn::Pool: return textCell(group.poolName);
            case AnomalyColumn::FirstTime:
                return {.text = instantText(group.firstTime),
                        .value = static_cast<double>(group.firstTime)};
            default: return countCell(group.count);
        }
    }

    Pick pickOf(std::size_t row) const override { return {.anomaly = groups_[row]}; }

    std::optional<std::size_t> rowOf(const Pick& pick) const override {
        return placeOf(groups_, [&](const server::AnomalyGroup& group) {
            return pick.anomaly && keyOf(group) == keyOf(*pick.anomaly);
        });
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

class AnomalyTab : public TableTab {
public:
    explicit AnomalyTab(Workspace& shared)
        : TableTab(shared, new ListView(shared,
                                        {{"Where"},
                                         {"Kind", 180, false, 140},
                                         {"Pool", 100, false, 72},
                                         {"First at", 96, true},
                                         {"Count", 88, true, 72}},
                                        AnomalyColumn::Count)) {
        addCaptionRow();
        addBody(list);
    }

    QString name() const override {
        const auto& counts = workspace.document.overview().anomalyCounts;
        const std::uint64_t total = std::reduce(counts.begin(), counts.end());
        return total == 0 ? "" : "Anomalies (" + countText(total) + ")";
    }

private:
    void query(Urgency urgency) override {
        ask(urgency, [filter = workspace.lens.filter()](const server::CapturePtr& capture,
                                                        const std::stop_token&) {
            std::vector<server::AnomalyGroup> groups = server::anomalyGroups(*capture);
            std::erase_if(groups, [&](const auto& one) { return !passes(*capture, one, filter); });
            std::uint64_t events = 0;
            for (const server::AnomalyGroup& group : groups) events += group.count;
            return TableAnswer{
                std::make_shared<AnomalyRows>(capture, std::move(groups)),
                {"Events that do not add up", counted(events, "event"), "None passes the filter."}};
        });
    }
};

}  // namespace

Tab* makeAnomalyTab(Workspace& workspace) { return new AnomalyTab(workspace); }

}  // namespace tidemark::viewer

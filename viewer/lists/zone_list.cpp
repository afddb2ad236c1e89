// Each zone name with its totals.
#include "viewer/lists/cells.hpp"
#include "viewer/lists/list_kind.hpp"
#include "viewer/widgets/text.hpp"

namespace tidemark::viewer {
namespace {

struct ZoneColumn {
    enum { Name, Count, Mean, Longest, Allocated, Total };
};

class ZoneRows : public ListRows {
public:
    explicit ZoneRows(const server::Capture& capture) : zones_(server::zoneSummaries(capture)) {}

    std::size_t size() const override { return zones_.size(); }
    std::uint64_t key(std::size_t row) const override {
        return std::hash<std::string>()(zones_[row].name);
    }

    Cell cell(std::size_t row, int column) const override {
        const protocol::ZoneTotals& totals = zones_[row].totals;
        switch (column) {
            case ZoneColumn::Name: {
                const QString name = displayText(zones_[row].name);
                return {.text = name, .tooltip = name};
            }
            case ZoneColumn::Count: return countCell(totals.count);
            case ZoneColumn::Mean: return durationCell(zones_[row].mean());
            case ZoneColumn::Longest: return durationCell(totals.max);
            case ZoneColumn::Allocated: return bytesCell(totals.allocatedBytes);
            default: {
                // Zones nest and overlap, so there is no whole to give a percentage of.
                Cell cell = withShare(durationCell(totals.total),
                                      static_cast<double>(zones_.front().totals.total));
                cell.note.clear();
                return cell;
            }
        }
    }

    Caption caption() const override {
        return {"Zones that have ended, on all threads", counted(zones_.size(), "name"),
                "No zones. Put TIDEMARK_ZONE(\"name\") in a scope to time it."};
    }

    Pick pickOf(std::size_t row) const override { return {.zone = zones_[row]}; }

    std::optional<std::size_t> rowOf(const Pick& pick) const override {
        if (!pick.zone) return std::nullopt;
        const auto found = std::ranges::find(zones_, pick.zone->name, &server::ZoneSummary::name);
        if (found == zones_.end()) return std::nullopt;
        return found - zones_.begin();
    }

    void reconcile(Selection& selection) const override {
        const std::optional<std::size_t> row = rowOf(selection.pick());
        if (row && zones_[*row].totals.count != selection.pick().zone->totals.count)
            selection.updatePick(pickOf(*row));
    }

private:
    std::vector<server::ZoneSummary> zones_;
};

}  // namespace

ListKind zoneList() {
    return {.name = [](const server::Overview&, const ListOptions&) { return "Zones"; },
            .columns = {{"Zone"},
                        {"Count", 88, true},
                        {"Mean", 84, true},
                        {"Longest", 84, true},
                        {"Allocated", 96, true},
                        {"Total time", 212, true, 96}},
            .naturalColumn = ZoneColumn::Total,
            .find = [](const server::CapturePtr& capture, const ListOptions&,
                       const std::stop_token&) { return std::make_shared<ZoneRows>(*capture); }};
}

}  // namespace tidemark::viewer

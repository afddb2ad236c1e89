// Zones and GPU work, summed by name: over the selected range, or the whole capture.
#include "server/analysis/caveats.hpp"
#include "viewer/tabs/tab.hpp"
#include "viewer/widgets/cells.hpp"
#include "viewer/wording/text.hpp"

namespace tidemark::viewer {
namespace {

struct TimingColumn {
    enum { Name, Count, Mean, Min, Max, Allocated, Freed, Peak, Total };
};

Pick pickOfTiming(const server::ZoneSummary& zone) { return {.zone = zone}; }
Pick pickOfTiming(const server::KernelSummary& kernel) { return {.kernel = kernel}; }

Cell timingNameCell(const server::ZoneSummary& zone) { return textCell(zone.name); }

Cell timingNameCell(const server::KernelSummary& kernel) {
    Cell cell = textCell(kernel.name);
    if (kernel.movedBytes > 0) cell.note = bytesText(kernel.movedBytes);
    return cell;
}

template <class Summary, std::optional<Summary> Pick::*kPicked>
class TimingRows : public ListRows {
public:
    TimingRows(std::vector<Summary> summaries, bool estimate)
        : summaries_(std::move(summaries)), estimate_(estimate) {}

    std::size_t size() const override { return summaries_.size(); }
    std::uint64_t key(std::size_t row) const override { return keyOf(summaries_[row]); }

    Cell cell(std::size_t row, int column) const override {
        const protocol::ZoneTotals& totals = summaries_[row].totals;
        switch (column) {
            case TimingColumn::Name: return timingNameCell(summaries_[row]);
            case TimingColumn::Count: return countCell(totals.count);
            case TimingColumn::Mean: return durationCell(summaries_[row].mean());
            case TimingColumn::Min: return durationCell(totals.min);
            case TimingColumn::Max: return durationCell(totals.max);
            case TimingColumn::Allocated: return bytesCell(totals.allocatedBytes, estimate_);
            case TimingColumn::Freed: return bytesCell(totals.freedBytes, estimate_);
            case TimingColumn::Peak: return bytesCell(totals.peakBytes, estimate_);
            default:
                return withBar(durationCell(totals.total),
                               static_cast<double>(summaries_.front().totals.total));
        }
    }

    Pick pickOf(std::size_t row) const override { return pickOfTiming(summaries_[row]); }

    std::optional<std::size_t> rowOf(const Pick& pick) const override {
        const std::optional<Summary>& picked = pick.*kPicked;
        return placeOf(summaries_,
                       [&](const Summary& one) { return picked && keyOf(one) == keyOf(*picked); });
    }

    void reconcile(Selection& selection) const override {
        const std::optional<std::size_t> row = rowOf(selection.pick());
        if (row && summaries_[*row].totals.total != (selection.pick().*kPicked)->totals.total)
            selection.updatePick(pickOf(*row));
    }

private:
    static std::uint64_t keyOf(const Summary& summary) {
        return std::hash<std::string>()(summary.name);
    }

    std::vector<Summary> summaries_;
    bool estimate_;
};

std::vector<Column> timingColumns(const QString& title) {
    return {{title},
            {"Count", 72, true, 64},
            {"Mean", 70, true},
            {"Min", 70, true, kDropped},
            {"Max", 70, true},
            {"Allocated", 84, true},
            {"Freed", 84, true, kDropped},
            {"Peak", 84, true},
            {"Total time", 140, true, 88}};
}

class TimingTab : public TableTab {
public:
    TimingTab(Workspace& shared, bool kernels)
        : TableTab(shared, new ListView(shared, timingColumns(kernels ? "Kernel or copy" : "Zone"),
                                        TimingColumn::Total)),
          kernels_(kernels) {
        addCaptionRow();
        addBody(list);
        connect(&shared.selection, &Selection::questionChanged, this,
                [this] { refresh(Urgency::User); });
    }

    QString name() const override {
        const protocol::EventCounts& counts = workspace.document.overview().counts;
        if (kernels_) return counts.kernels + counts.copies + counts.memsets > 0 ? "Kernels" : "";
        hasZones_ = hasZones_ || !server::zoneSummaries(*workspace.document.capture()).empty();
        return hasZones_ ? "Zones" : "";
    }

    bool answers(const server::BlockSet& question) const override {
        return question.kind == server::BlockSet::Kind::LeakedInRange;
    }

private:
    static ListRowsPtr rowsOf(const server::Capture& capture, bool kernels, server::TimeRange range,
                              const server::Filter& filter, const std::stop_token& stop) {
        const bool estimate = server::isEstimate(server::overviewOf(capture));
        if (kernels) {
            return std::make_shared<TimingRows<server::KernelSummary, &Pick::kernel>>(
                server::kernelTable(capture, range, filter, stop), false);
        }
        return std::make_shared<TimingRows<server::ZoneSummary, &Pick::zone>>(
            server::zoneTable(capture, range, filter, stop), estimate);
    }

    void query(Urgency urgency) override {
        const server::BlockSet& question = workspace.selection.question();
        const bool ranged = answers(question);
        const server::Filter& filter = workspace.lens.filter();
        const Caption caption{
            .title = QString(kernels_ ? "GPU work that started" : "Zones that ended") +
                     (ranged ? " from " + rangeText(question.range) : " in the whole capture"),
            .whenEmpty = filter.empty() ? "None in this range." : "None passes the filter."};
        ask(urgency,
            [kernels = kernels_, range = ranged ? question.range : server::kAllTime, filter,
             caption](const server::CapturePtr& capture, const std::stop_token& stop) {
                TableAnswer answer{rowsOf(*capture, kernels, range, filter, stop), caption};
                answer.caption.summary = counted(answer.rows->size(), "name");
                return answer;
            });
    }

    bool kernels_;
    mutable bool hasZones_ = false;
};

}  // namespace

Tab* makeZoneTab(Workspace& workspace) { return new TimingTab(workspace, false); }
Tab* makeKernelTab(Workspace& workspace) { return new TimingTab(workspace, true); }

}  // namespace tidemark::viewer

// A job's processes as a tree, in which like ones share a row. A click shows one in detail.
#include <QScrollBar>
#include <map>

#include "server/output/report/process_table.hpp"
#include "viewer/tabs/tab.hpp"
#include "viewer/widgets/cells.hpp"
#include "viewer/widgets/series_colors.hpp"
#include "viewer/wording/text.hpp"

namespace tidemark::viewer {
namespace {

struct ProcessColumn {
    enum { Name, Pid, Ending, Leaked, Resident, Peak };
};

constexpr int kProcessIndent = 14;
constexpr std::size_t kDeepestProcessIndent = 10;
// In a job of no more processes, each has its own row from the start.
constexpr std::size_t kMostUnfolded = 8;

// What the rows need of the page, so that they can be made off the UI thread.
struct ProcessesShown {
    JobFactsPtr facts;
    std::optional<std::size_t> shown;
    std::map<std::size_t, std::size_t> colors;  // by place in the list
    std::map<std::uint64_t, bool> opened;       // by the key of a group that the user has folded
};

class ProcessRows : public ListRows {
public:
    explicit ProcessRows(ProcessesShown state) : state_(std::move(state)) {
        std::vector<std::uint64_t> keys;
        for (const server::ProcessGroup& group : state_.facts->groups) {
            const std::uint64_t key =
                keys.emplace_back(qHash(QByteArrayView(list()[group.processes.front()].row.name),
                                        group.depth == 0 ? 0 : keys[group.parent]));
            const auto choice = state_.opened.find(key);
            const bool isOpen =
                choice != state_.opened.end() ? choice->second : list().size() <= kMostUnfolded;
            if (group.processes.size() == 1) {
                add(group, key, Fold::Leaf);
                continue;
            }
            add(group, key, isOpen ? Fold::Open : Fold::Closed);
            if (!isOpen) continue;
            for (const std::size_t process : group.processes) {
                const protocol::JobProcess& row = list()[process].row;
                add({{process}, 0, group.depth + 1}, qHashMulti(key, row.pid, row.stream),
                    Fold::Leaf);
            }
        }
    }

    std::size_t size() const override { return rows_.size(); }
    std::uint64_t key(std::size_t row) const override { return rows_[row].key; }
    std::optional<std::size_t> rowOf(const Pick&) const override { return shownRow_; }
    bool usesColumn(int column) const override {
        return column != ProcessColumn::Resident || list().residentPeak();
    }

    const server::ProcessList& list() const { return *state_.facts->list; }
    // The shown process if the row has it, and else its largest.
    std::size_t processOf(std::size_t row) const {
        const std::vector<std::size_t>& processes = rows_[row].group.processes;
        return std::ranges::count(processes, state_.shown) != 0 ? *state_.shown : processes.front();
    }

    Cell cell(std::size_t index, int column) const override {
        const Row& row = rows_[index];
        const server::ListedProcess& largest = list()[row.group.processes.front()];
        const bool isGroup = row.fold != Fold::Leaf;
        const auto& summary = state_.facts->summary;
        const bool estimate = summary && summary->isEstimate;
        switch (column) {
            case ProcessColumn::Name: return nameCell(index);
            case ProcessColumn::Pid:
                return isGroup ? Cell{}
                               : Cell{.text = QString::number(largest.row.pid), .dim = true};
            case ProcessColumn::Ending: {
                Cell cell = textCell(server::describeEndings(list(), row.group));
                cell.dim = cell.text == "status 0" || cell.text == "exec";
                return cell;
            }
            case ProcessColumn::Leaked:
                return row.figures.leakedBytes == 0 ? Cell{}
                                                    : bytesCell(row.figures.leakedBytes, estimate);
            case ProcessColumn::Resident: return residentCell(row);
            default: {
                if (!largest.stream) return {.text = "not recorded", .dim = true};
                Cell cell = withBar(bytesCell(row.figures.peakBytes, estimate),
                                    static_cast<double>(highestPeak_));
                if (isGroup) cell.tooltip = "The highest peak of these processes: " + cell.tooltip;
                return cell;
            }
        }
    }

private:
    struct Row {
        server::ProcessGroup group;
        server::ProcessGroupFigures figures;
        std::uint64_t key = 0;
        Fold fold = Fold::Leaf;
    };

    void add(const server::ProcessGroup& group, std::uint64_t key, Fold fold) {
        static const server::SummedList kNoLeaks;
        const auto& summary = state_.facts->summary;
        if (std::ranges::count(group.processes, state_.shown) != 0) shownRow_ = rows_.size();
        rows_.push_back({group,
                         server::figuresOfGroup(list(), group, summary ? summary->leaks : kNoLeaks),
                         key, fold});
        highestPeak_ = std::max(highestPeak_, rows_.back().figures.peakBytes);
    }

    Cell nameCell(std::size_t index) const {
        const Row& row = rows_[index];
        const protocol::JobProcess& process = list()[processOf(index)].row;
        const bool isGroup = row.fold != Fold::Leaf;
        Cell cell = textCell(process.name);
        cell.fold = row.fold;
        cell.indent =
            kProcessIndent * static_cast<int>(std::min(row.group.depth, kDeepestProcessIndent));
        const QString shown = isGroup ? QString("pid %1 shown").arg(process.pid) : "shown";
        cell.note =
            dotted({isGroup ? displayText(server::formatProcesses(row.group.processes.size())) : "",
                    !isGroup && process.rank >= 0 ? QString("rank %1").arg(process.rank) : "",
                    index == shownRow_ ? shown : ""});
        if (const auto color = state_.colors.find(processOf(index));
            !isGroup && color != state_.colors.end())
            cell.swatch = colorOfSeries(color->second);
        return cell;
    }

    static Cell residentCell(const Row& row) {
        if (row.figures.residentAtPeak == 0) return {};
        Cell cell = bytesCell(row.figures.residentAtPeak);
        cell.tooltip +=
            " of the job's resident peak. A page that several processes share is "
            "divided among them.";
        return cell;
    }

    ProcessesShown state_;
    std::vector<Row> rows_;
    std::optional<std::size_t> shownRow_;
    std::uint64_t highestPeak_ = 0;
};

Caption processesCaption(const server::ProcessList& list, bool filtered) {
    return {displayText(server::formatProcesses(list.size())) + (filtered ? ", not filtered" : ""),
            dotted({"in " + durationText(list.end()), "click one to show it in detail"})};
}

class ProcessesTab : public TableTab {
public:
    explicit ProcessesTab(Workspace& shared)
        : TableTab(shared, new ListView(shared,
                                        {{"Process"},
                                         {"Pid", 76, true, kDropped},
                                         {"Ended with", 128, false, 96},
                                         {"Leaked", 88, true},
                                         {"Resident share", 116, true},
                                         {"Peak", 170, true, 100}},
                                        std::nullopt, 24)) {
        addCaptionRow();
        addBody(list);
        list->setMarkColor(&Colors::accent);
        list->onChosen = [this](std::optional<std::size_t> row) {
            const auto& rows = static_cast<const ProcessRows&>(*list->rows());
            if (row && workspace.peers.facts())
                workspace.peers.openJob()->requestShow(rows.list(), rows.processOf(*row));
        };
        list->onFolded = [this](std::size_t row, bool open) {
            opened_[list->rows()->key(row)] = open;
            refresh(Urgency::User);
        };
        for (const auto signal : {&Peers::membersChanged, &Peers::factsChanged})
            connect(&shared.peers, signal, this, [this] { refresh(Urgency::Live); });
    }

    QString name() const override { return workspace.peers.facts() ? "Processes" : ""; }

    void takeOverFrom(const Tab& tab) override {
        const auto& before = static_cast<const ProcessesTab&>(tab);
        opened_ = before.opened_;
        scroll_ = before.list->verticalScrollBar()->value();
    }

private:
    void query(Urgency urgency) override {
        const Peers& peers = workspace.peers;
        ProcessesShown state{peers.facts(), peers.placeOf(peers.shown()), {}, opened_};
        if (!state.facts) return;
        for (const server::JobMember& member : peers.job().members) {
            const auto place = peers.placeOf(member);
            if (const auto color = peers.colorOf(member); place && color)
                state.colors[*place] = *color;
        }
        runner.run(
            urgency,
            [state, filtered = !workspace.lens.filter().empty()](const auto&, const auto&) {
                return TableAnswer{std::make_shared<ProcessRows>(state),
                                   processesCaption(*state.facts->list, filtered)};
            },
            [this, urgency](TableAnswer answer) {
                const bool isFirst = list->rows() == nullptr;
                present(std::move(answer), urgency);
                if (isFirst) list->restoreScroll(scroll_);
            });
    }

    std::map<std::uint64_t, bool> opened_;
    int scroll_ = 0;
};

}  // namespace

Tab* makeProcessesTab(Workspace& workspace) { return new ProcessesTab(workspace); }

}  // namespace tidemark::viewer

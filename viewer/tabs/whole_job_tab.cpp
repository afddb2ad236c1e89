#include "viewer/tabs/whole_job_tab.hpp"

#include <QMenu>
#include <QScrollBar>

#include "viewer/widgets/cells.hpp"
#include "viewer/widgets/choices.hpp"
#include "viewer/wording/text.hpp"

namespace tidemark::viewer {
namespace {

using JobKind = server::JobQuestion::Kind;

struct SummedColumn {
    enum { Site, Processes, Blocks, Bytes };
};

QString titleOfJobKind(JobKind kind) {
    switch (kind) {
        case JobKind::Leaks: return "Leaks of all processes";
        case JobKind::LiveAtPeak: return "Live at the job's peak";
        case JobKind::LiveAtTime: return "Live at the selected instant";
        case JobKind::LiveInRunning: return "Live in the running processes";
        case JobKind::Allocated: break;
    }
    return "Bytes allocated by all processes";
}

class SummedRows : public ListRows {
public:
    SummedRows(JobFactsPtr facts, server::SummedList sums, server::BlockSet shownBlocks)
        : facts_(std::move(facts)), sums_(std::move(sums)), shownBlocks_(std::move(shownBlocks)) {}

    std::size_t size() const override { return sums_.rows.size(); }
    std::uint64_t key(std::size_t row) const override {
        return std::hash<std::string>()(sums_.rows[row].key);
    }

    Cell cell(std::size_t index, int column) const override {
        const server::SummedList::Row& row = sums_.rows[index];
        switch (column) {
            case SummedColumn::Site: return siteCell(row);
            case SummedColumn::Processes:
                return textCell(server::describeProcesses(list(), row.processes));
            case SummedColumn::Blocks: return countCell(row.count, row.isEstimate);
            default:
                return withShare(bytesCell(row.bytes, row.isEstimate),
                                 static_cast<double>(sums_.bytes));
        }
    }

    // Empty unless the shown process has a part in the row.
    Pick pickOf(std::size_t row) const override {
        const std::optional<server::HolderGroup>& group = sums_.rows[row].group;
        return group ? Pick{.group = PickedGroup{*group, shownBlocks_}} : Pick{};
    }

    std::optional<std::size_t> rowOf(const Pick& pick) const override {
        return placeOf(sums_.rows, [&](const server::SummedList::Row& row) {
            return pick.group && row.group && row.group->key == pick.group->group.key;
        });
    }

    void reconcile(Selection& selection) const override {
        if (!selection.pick().group) return;
        const std::optional<std::size_t> row = rowOf(selection.pick());
        selection.updateGroup(row ? pickOf(*row).group : std::nullopt);
    }

    const server::ProcessList& list() const { return *facts_->list; }
    std::size_t largestIn(std::size_t row) const { return sums_.rows[row].processes.front(); }

private:
    static Cell siteCell(const server::SummedList::Row& row) {
        const server::StackLine& first = row.lines.front();
        const QString caller = row.lines.size() > 1 ? "from " + displayText(row.lines[1].function)
                                                    : displayText(first.caller);
        Cell cell = textCell(first.function);
        cell.note = dotted({displayText(first.location), caller, displayText(row.tag)});
        cell.tooltip = dotted({cell.text, cell.note});
        return cell;
    }

    JobFactsPtr facts_;
    server::SummedList sums_;
    server::BlockSet shownBlocks_;
};

Caption summedCaption(JobKind kind, const server::SummedList& sums, bool estimate) {
    Caption caption{titleOfJobKind(kind)};
    if (sums.count != 0 || sums.bytes != 0) {
        caption.summary = sizeText(sums.bytes, estimate) + " in " +
                          estimated(estimate, counted(sums.count, "block")) + " of " +
                          displayText(server::formatProcesses(sums.bytesByProcess.size()));
    }
    caption.whenEmpty = kind == JobKind::Leaks ? "No process that has ended has a leak."
                                               : "There are no such blocks.";
    for (const std::string& caveat : sums.caveats)
        caption.caveat = joinSentences({caption.caveat, displayText(caveat)});
    return caption;
}

// The list may have read a process from the file just before the viewer joined it as an app.
void dropForeignGroups(server::SummedList& sums, const server::Capture& shown) {
    const server::IndexLimits limits = server::indexLimitsOf(shown);
    for (server::SummedList::Row& row : sums.rows) {
        if (row.group && (row.group->stack >= limits.stacks ||
                          (!row.group->sites.empty() && row.group->sites.back() >= limits.sites)))
            row.group.reset();
    }
}

}  // namespace

WholeJobTab::WholeJobTab(Workspace& shared)
    : TableTab(shared, new ListView(shared,
                                    {{"Allocated at"},
                                     {"Processes", 220, false, 130},
                                     {"Blocks", 84, true},
                                     {"Bytes", 200, true, 130}},
                                    SummedColumn::Bytes)) {
    addCaptionRow("Choose which blocks to sum (T)", [this](QMenu& menu) { fillKindMenu(menu); });
    addBody(list);
    showCaption({titleOfJobKind(kind())});
    list->onChosen = [this](std::optional<std::size_t> row) { choose(row); };
    connect(&shared.peers, &Peers::factsChanged, this, [this] { refresh(Urgency::Live); });
    connect(&shared.lens, &Lens::suppressionsChanged, this, [this] { refresh(Urgency::User); });
    connect(&shared.selection, &Selection::questionChanged, this, [this] {
        const server::BlockSet& question = workspace.selection.question();
        if (answers(question)) {
            time_ = question.range.begin + workspace.peers.origin();
            const auto& summary = workspace.peers.facts()->summary;
            showKind(summary && summary->peak.time == time_ ? Kind::LiveAtPeak : Kind::LiveAtTime);
        } else if (kind_ == Kind::LiveAtTime) {
            kind_.reset();
            refresh(Urgency::User);
        }
    });
}

bool WholeJobTab::answers(const server::BlockSet& question) const {
    return workspace.peers.facts() && question.kind == server::BlockSet::Kind::LiveAtTime;
}

void WholeJobTab::takeOverFrom(const Tab& tab) {
    const auto& before = static_cast<const WholeJobTab&>(tab);
    kind_ = before.kind_;
    time_ = before.time_;
    awaited_ = before.awaited_;
    scroll_ = before.list->verticalScrollBar()->value();
}

void WholeJobTab::showKind(Kind kind) {
    kind_ = kind;
    refresh(Urgency::User);
}

WholeJobTab::Kind WholeJobTab::kind() const {
    if (kind_) return *kind_;
    const JobFactsPtr facts = workspace.peers.facts();
    if (workspace.peers.live()) return Kind::LiveInRunning;
    return facts && facts->summary && facts->summary->leaks.bytes != 0 ? Kind::Leaks
                                                                       : Kind::LiveAtPeak;
}

void WholeJobTab::fillKindMenu(QMenu& menu) {
    for (const Kind one :
         {Kind::Leaks, Kind::LiveAtPeak, Kind::LiveInRunning, Kind::Allocated, Kind::LiveAtTime}) {
        if (one == Kind::LiveAtTime && !answers(workspace.selection.question())) continue;
        addChoice(menu, titleOfJobKind(one), one == kind(), [this, one] { showKind(one); });
    }
}

// A row that the shown process has no part in is shown in the process that has the most of it.
void WholeJobTab::choose(std::optional<std::size_t> row) {
    awaited_.reset();
    const auto* rows = static_cast<const SummedRows*>(list->rows());
    const Pick pick = row ? rows->pickOf(*row) : Pick{};
    if (!row || !pick.empty()) return workspace.selection.setPick(pick);
    if (!workspace.peers.facts()) return;
    awaited_ = rows->key(*row);
    workspace.peers.openJob()->requestShow(rows->list(), rows->largestIn(*row));
}

void WholeJobTab::query(Urgency urgency) {
    const Peers& peers = workspace.peers;
    const JobFactsPtr facts = peers.facts();
    if (!facts || !facts->summary) return;
    if (std::exchange(asked_, facts) == facts && urgency == Urgency::Live) return;
    if (urgency == Urgency::User) list->setOutdated();
    const server::JobQuestion asked{
        kind(), time_, workspace.lens.suppressions(), {}, peers.placeOf(peers.shown())};
    runner.run(
        urgency,
        [facts, asked, filter = workspace.lens.filter()](const server::CapturePtr& shown,
                                                         const std::stop_token& stop) {
            server::JobQuestion question = asked;
            question.filterFor = [&](const server::Capture& capture) {
                return carriedOver(filter, *shown, capture);
            };
            const server::CombinedPeak& peak = facts->summary->peak;
            server::SummedList sums = server::sumOverJob(*facts->list, peak, question, stop);
            dropForeignGroups(sums, *shown);
            server::BlockSet blocks;
            if (question.detailed)
                blocks = question.blocksIn(*facts->list, peak, *question.detailed);
            blocks.filter = filter;
            const Caption caption = summedCaption(question.kind, sums, facts->summary->isEstimate);
            return TableAnswer{std::make_shared<SummedRows>(facts, std::move(sums), blocks),
                               caption};
        },
        [this, urgency](const TableAnswer& answer) {
            const bool isFirst = list->rows() == nullptr;
            present(answer, urgency);
            if (!isFirst) return;
            list->restoreScroll(scroll_);
            for (std::size_t row = 0; row < answer.rows->size(); ++row)
                if (answer.rows->key(row) == awaited_)
                    workspace.selection.setPick(answer.rows->pickOf(row));
            awaited_.reset();
        });
}

}  // namespace tidemark::viewer

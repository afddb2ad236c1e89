// What is worth changing. The search reads the whole capture, so a running app is searched only
// when the user looks or asks, and once more when it ends; a large capture only when the user
// looks.
#include <QToolButton>

#include "server/analysis/caveats.hpp"
#include "server/output/report/answers.hpp"
#include "viewer/tabs/tab.hpp"
#include "viewer/widgets/cells.hpp"
#include "viewer/widgets/choices.hpp"
#include "viewer/widgets/prompt.hpp"
#include "viewer/wording/text.hpp"

namespace tidemark::viewer {
namespace {

struct FindingColumn {
    enum { What, Saving, Bytes };
};

constexpr int kFindingRowHeight = 46;
constexpr std::uint64_t kMostEventsSearchedUnasked = 10'000'000;

const server::Saving* largestOf(const std::vector<server::Saving>& savings) {
    const auto found = std::ranges::max_element(savings, {}, &server::Saving::bytes);
    return found == savings.end() || found->bytes() == 0 ? nullptr : &*found;
}

QString savingText(const server::Saving& saving) {
    const QString peak = saving.scope == server::Scope{}
                             ? "the peak"
                             : "the peak of " + displayText(saving.scopeName);
    return QString("%1 from %2 to %3")
        .arg(peak, bytesText(saving.peakBefore), bytesText(saving.peakAfter));
}

class FindingRows : public ListRows {
public:
    explicit FindingRows(PickedFinding search) : search_(std::move(search)) {
        for (const server::Finding& finding : list())
            places_.push_back(headlineOf({*search_.capture, finding.stack, finding.sites}));
    }

    std::size_t size() const override { return list().size(); }
    std::uint64_t key(std::size_t row) const override { return at(row).key; }

    Cell cell(std::size_t row, int column) const override {
        const server::Finding& finding = at(row);
        const bool estimate = server::isEstimate(
            server::overviewOf(*search_.capture),
            {server::Scope::Kind::Pool, static_cast<std::int32_t>(finding.pool)});
        if (column == FindingColumn::What) return whatCell(finding, places_[row]);
        if (column == FindingColumn::Bytes) {
            return withBar(bytesCell(finding.bytes, estimate), static_cast<double>(at(0).bytes));
        }
        const server::Saving* saving = largestOf(finding.savings);
        if (!saving) return {.text = "—", .dim = true};
        Cell cell = bytesCell(saving->bytes(), estimate);
        cell.tooltip = "It would lower " + savingText(*saving);
        return cell;
    }

    bool usesColumn(int column) const override {
        return column != FindingColumn::Saving ||
               std::ranges::any_of(list(), [](const auto& finding) {
                   return largestOf(finding.savings) != nullptr;
               });
    }

    Pick pickOf(std::size_t row) const override {
        return {.finding = {{search_.capture, search_.findings, row}}};
    }

    std::optional<std::size_t> rowOf(const Pick& pick) const override {
        return placeOf(list(), [&](const server::Finding& finding) {
            return pick.finding && finding.key == pick.finding->finding().key;
        });
    }

    void reconcile(Selection& selection) const override {
        const std::optional<std::size_t> row = rowOf(selection.pick());
        if (row && selection.pick().finding->findings != search_.findings)
            selection.updatePick(pickOf(*row));
    }

private:
    const std::vector<server::Finding>& list() const { return search_.findings->list; }
    const server::Finding& at(std::size_t row) const { return list()[row]; }

    static Cell whatCell(const server::Finding& finding, const Headline& place) {
        const QString message = displayText(finding.message);
        return {.text = displayText(server::titleOf(finding.kind)),
                .note = dotted({finding.stack == 0 ? "" : place.function, place.location,
                                displayText(finding.label)}),
                .tooltip = message + "\n\n" + displayText(finding.advice),
                .detail = message};
    }

    PickedFinding search_;
    std::vector<Headline> places_;  // by row
};

Caption findingsCaption(const server::Findings& findings, bool filtered) {
    const server::Saving* together = largestOf(findings.together);
    Caption caption{filtered ? "Worth changing, filtered" : "Worth changing",
                    counted(findings.list.size(), "finding")};
    if (filtered && findings.list.empty()) {
        caption.whenEmpty = "None passes the filter.";
    } else if (together) {
        caption.summary += " · together they would lower " + savingText(*together);
    } else {
        caption.whenEmpty = "Nothing was found.";
        for (const std::string& caveat : findings.caveats)
            caption.whenEmpty += '\n' + displayText(caveat);
    }
    return caption;
}

class FindingsTab : public TableTab {
public:
    explicit FindingsTab(Workspace& shared)
        : TableTab(shared,
                   new ListView(
                       shared,
                       {{"Finding"}, {"Lowers the peak by", 132, true}, {"Bytes", 160, true, 96}},
                       FindingColumn::Bytes, kFindingRowHeight)),
          searcher_(shared.document),
          notes_(chip({}, "What could not be judged, or was left out", [this] { showNotes(); })),
          again_(chip("Search again", "Search all that has arrived", [this] { search(); })) {
        addCaptionRow();
        addAtEnd(notes_);
        addAtEnd(again_);
        addBody(list);
        notes_->hide();
        searcher_.onFailed = [this](const QString& cause) { showFailure(cause); };
        connect(&shared.lens, &Lens::filterChanged, this, [this] {
            // The name would count those of another filter.
            if (!isVisible()) forget();
        });
        list->onChosen = [this, pick = list->onChosen](std::optional<std::size_t> row) {
            pick(row);
            if (const auto& picked = workspace.selection.pick().finding)
                workspace.navigator.reveal(picked->finding().range);
        };
        connect(&shared.document, &Document::captureChanged, this, &FindingsTab::followCapture);
        followCapture();
    }

    QString name() const override {
        const std::size_t count = found_ ? found_->findings->list.size() : 0;
        return count == 0 ? "Findings" : "Findings (" + countText(count) + ")";
    }

private:
    void followCapture() {
        const Document& document = workspace.document;
        again_->setVisible(document.live());
        if (document.status().busy() || searched_ == document.capture()) return;
        forget();
        if (isVisible() || document.overview().events <= kMostEventsSearchedUnasked) search();
    }

    void forget() {
        searcher_.cancel();
        searched_.reset();
        found_.reset();
        if (onRenamed) onRenamed();
    }

    void search() {
        searched_ = workspace.document.capture();
        filter_ = workspace.lens.filter();
        found_.reset();
        notes_->hide();
        list->setOutdated();
        showCaption({"Worth changing", "Searching…", "Reading the whole capture…"});
        searcher_.run(
            Urgency::User,
            [filter = filter_](const server::CapturePtr& capture, const std::stop_token& stop) {
                return PickedFinding{capture,
                                     std::make_shared<const server::Findings>(server::findWanted(
                                         *capture, server::wantedBy(*capture, filter), {}, stop))};
            },
            [this](PickedFinding found) {
                found_ = std::move(found);
                const std::size_t notes = found_->findings->caveats.size();
                notes_->setText(counted(notes, "note"));
                notes_->setVisible(notes > 0 && !found_->findings->list.empty());
                onRenamed();
                refresh(Urgency::User);
            });
    }

    void query(Urgency urgency) override {
        if (urgency == Urgency::Live) return;
        if (workspace.document.loading())
            return showCaption({"Worth changing", {}, "The search begins once all is loaded."});
        if (!searched_ || filter_ != workspace.lens.filter()) return search();
        if (!found_) return;
        TableAnswer answer{std::make_shared<FindingRows>(*found_),
                           findingsCaption(*found_->findings, !filter_.empty())};
        if (workspace.document.live())
            answer.caption.title += ", up to " + instantText(overviewOf(*found_->capture).end);
        present(std::move(answer), urgency);
    }

    void showNotes() {
        QStringList notes;
        for (const std::string& note : found_->findings->caveats) notes.append(displayText(note));
        showMessage(window(), "About these findings", notes.join("\n\n"));
    }

    QueryRunner searcher_;
    server::CapturePtr searched_;
    server::Filter filter_;  // of that search
    std::optional<PickedFinding> found_;
    QToolButton* notes_;
    QToolButton* again_;
};

}  // namespace

Tab* makeFindingsTab(Workspace& workspace) { return new FindingsTab(workspace); }

}  // namespace tidemark::viewer

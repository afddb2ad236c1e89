#include "viewer/tabs/memory_tab.hpp"

#include <QMenu>
#include <QStackedWidget>

#include "server/analysis/caveats.hpp"
#include "server/query/frame_names.hpp"
#include "viewer/tabs/flame_graph.hpp"
#include "viewer/tabs/histogram_view.hpp"
#include "viewer/tabs/tree_view.hpp"
#include "viewer/widgets/choices.hpp"
#include "viewer/wording/scans.hpp"
#include "viewer/wording/text.hpp"

namespace tidemark::viewer {
namespace {

using server::Grouping;
using Question = server::BlockSet;

void showChip(QToolButton& button, const QString& text) {
    button.setText(text);
    button.setVisible(!text.isEmpty());
}

}  // namespace

MemoryTab::MemoryTab(Workspace& shared)
    : Tab(shared),
      shape_{.hides = server::isPlumbing},
      forms_(new Segments("The form of the list (V)", {"List", "Tree", "Flame", "Histograms"},
                          [this](int form) { setForm(static_cast<Form>(form)); })),
      bodies_(new QStackedWidget),
      list_(new ListView(shared, holderColumns({}), holderOrder({}))),
      tree_(new TreeView(shared)),
      flame_(new FlameGraph(shared.selection)),
      histograms_(new HistogramView(shared.lens)) {
    addControls();
    for (QWidget* body : std::initializer_list<QWidget*>{list_, tree_, flame_, histograms_})
        bodies_->addWidget(body);
    addBody(bodies_);
    showCaption({.title = subjectOf(shared, measure_, {}).title(shared.document.overview())});
    updateControls();

    const auto again = [this] { refresh(Urgency::User); };
    flame_->onZoomed = [this] { updateControls(); };
    connect(&shared.lens, &Lens::groupingChanged, this, again);
    connect(&shared.lens, &Lens::suppressionsChanged, this, again);
    connect(&shared.selection, &Selection::questionChanged, this, &MemoryTab::followQuestion);
}

void MemoryTab::addControls() {
    addCaptionRow("Choose which blocks to show (T)",
                  [this](QMenu& menu) { fillSubjectMenu(menu); });
    const auto shows = [this](Measure measure) {
        return [this, measure] { showMeasure(measure, workspace.selection.question()); };
    };
    addBeforeSummary(clear_ =
                         chip("Clear", "Go back to all live blocks (Esc)", [this] { goBack(); }));
    addAfterSummary(reachable_ = chip({}, "Not leaks: the program still had a pointer to these",
                                      shows(Measure::Reachable)));
    addAfterSummary(runtime_ = chip({}, "Not leaks: the language runtimes keep these until exit",
                                    shows(Measure::Runtime)));
    addAfterSummary(suppressed_ =
                        chip({}, "List what the suppressions hide", shows(Measure::Suppressed)));
    addAtEnd(back_ = chip("Back", "Undo the last zoom (Backspace). Esc undoes all.",
                          [this] { flame_->back(); }));
    addAtEnd(shapeButton_ = new MenuButton("Shape the tree", Type::Small,
                                           [this](QMenu& menu) { fillShapeMenu(menu); }));
    addGroupingButton();
    for (QToolButton* part : {reachable_, runtime_, suppressed_}) part->hide();
}

void MemoryTab::fillSubjectMenu(QMenu& menu) {
    const Question selected = workspace.selection.question();
    const bool ranged = selected.kind == Question::Kind::LeakedInRange;
    const Question peak{Question::Kind::LiveAtPeak};
    const auto offer = [&](Measure measure, const Question& question) {
        addChoice(menu,
                  subjectOf(workspace, measure, question).title(workspace.document.overview()),
                  measure == measure_ && question == selected,
                  [this, measure, question] { showMeasure(measure, question); });
    };
    offer(Measure::Live, {});
    const server::Capture& capture = *workspace.document.capture();
    if (server::verdictScanOf(capture)) offer(Measure::Reachable, {});
    for (const server::ScanPtr& scan : server::scansOf(capture)) {
        if (scan->info.moment == protocol::ScanMoment::OnRequest)
            offer(Measure::Leaks, instantOf(*scan));
    }
    offer(Measure::Live, peak);
    const server::Overview& overview = workspace.document.overview();
    for (const Question& own : poolPeaks(overview)) offer(Measure::Live, own);
    const Question split = selected.kind == peak.kind ? selected : peak;
    const QString whose = split == peak ? "" : " of " + scopeText(overview, split.scope);
    addChoice(menu, "The peak" + whose + " by owner", false, [this, split] {
        workspace.lens.setGrouping(Grouping::Owner);
        workspace.lens.setStacked(true);
        shape_.bottomUp = false;
        setForm(Form::Tree);
        showMeasure(Measure::Live, split);
    });
    menu.addSeparator();
    if (selected != Question{} && selected.kind != peak.kind) offer(Measure::Live, selected);
    if (ranged) offer(Measure::Kept, selected);
    for (const Measure sum : {Measure::Bytes, Measure::Count, Measure::Temporaries})
        offer(sum, ranged ? selected : Question{});
}

void MemoryTab::fillShapeMenu(QMenu& menu) {
    const auto offer = [&](const char* text, bool checked, const std::function<void()>& change) {
        addChoice(menu, text, checked, [this, change] {
            change();
            refresh(Urgency::User);
        });
    };
    offer("Top-down: callers first", !shape_.bottomUp, [this] { shape_.bottomUp = false; });
    offer("Bottom-up: allocating functions first", shape_.bottomUp,
          [this] { shape_.bottomUp = true; });
    menu.addSeparator();
    offer("Keep a function's lines apart", shape_.byLine,
          [this] { shape_.byLine = !shape_.byLine; });
    offer("Show the frames of allocators and runtimes", !shape_.hides,
          [this] { shape_.hides = shape_.hides ? nullptr : server::isPlumbing; });
}

RowTable* MemoryTab::table() const { return dynamic_cast<RowTable*>(bodies_->currentWidget()); }

QWidget* MemoryTab::body() const { return bodies_->currentWidget(); }

QWidget* MemoryTab::corner() const { return forms_; }

void MemoryTab::setCrowded(bool crowded) { forms_->setCompact(crowded); }

bool MemoryTab::stepBack() {
    if (form_ == Form::Flame && flame_->zoomed()) {
        flame_->reset();
    } else if (workspace.selection.empty() && measure_ != Measure::Live) {
        goBack();
    } else {
        return false;
    }
    return true;
}

void MemoryTab::showMeasure(Measure measure, const Question& question) {
    workspace.selection.ask(question);
    measure_ = measure;
    ofScan_ = subjectOf(workspace, measure, question).scan != nullptr;
    refresh(Urgency::User);
}

void MemoryTab::goBack() {
    if (ofScan_ && measure_ != Measure::Leaks) {
        showMeasure(Measure::Leaks, workspace.selection.question());
    } else {
        showMeasure(Measure::Live, {});
    }
}

void MemoryTab::showNextPeak() {
    std::vector<Question> peaks = poolPeaks(workspace.document.overview());
    peaks.insert(peaks.begin(), {Question::Kind::LiveAtPeak});
    const std::optional<std::size_t> shown = placeOf(
        peaks, [this](const Question& peak) { return peak == workspace.selection.question(); });
    showMeasure(Measure::Live, peaks[shown && isVisible() ? (*shown + 1) % peaks.size() : 0]);
}

// A sum over time goes on with any range, but has nothing to say of an instant.
void MemoryTab::followQuestion() {
    const Question::Kind kind = workspace.selection.question().kind;
    const bool fits = kind == Question::Kind::LeakedInRange ||
                      (kind == Question::Kind::LiveAtEnd && measure_ != Measure::Kept);
    if (std::exchange(ofScan_, false) || !fits) measure_ = Measure::Live;
    refresh(Urgency::User);
}

void MemoryTab::showNextForm() {
    setForm(static_cast<Form>((static_cast<int>(form_) + 1) % bodies_->count()));
}

void MemoryTab::setForm(Form form) {
    form_ = form;
    forms_->setCurrent(static_cast<int>(form));
    refresh(Urgency::User);
}

void MemoryTab::query(Urgency urgency) {
    if (urgency == Urgency::User) {
        list_->setOutdated();
        tree_->setOutdated();
    }
    runner.run(
        urgency,
        [subject = subjectOf(workspace, measure_, workspace.selection.question()), form = form_,
         shape = shape_](const server::CapturePtr& capture, const std::stop_token& stop) {
            return findMemoryAnswer(capture, subject, form, shape, stop);
        },
        [this, urgency](MemoryAnswer answer) { present(std::move(answer), urgency); });
}

void MemoryTab::present(MemoryAnswer answer, Urgency urgency) {
    bodies_->setCurrentIndex(static_cast<int>(answer.form));
    forms_->setCurrent(static_cast<int>(answer.form));
    if (answer.rows) {
        list_->setColumns(holderColumns(answer.subject), holderOrder(answer.subject));
        list_->setRows(std::move(answer.rows), urgency);
    } else if (answer.histograms) {
        const bool estimate =
            server::isEstimate(workspace.document.overview(), answer.subject.set.scope);
        histograms_->setHistograms(*answer.histograms, estimate, answer.caption.whenEmpty);
    } else if (form_ == Form::Tree) {
        tree_->setBranches(std::move(answer.branches), urgency);
    } else {
        flame_->setBranches(std::move(answer.branches), answer.caption.whenEmpty);
    }
    showChip(*reachable_, answer.reachable);
    showChip(*runtime_, answer.runtime);
    showChip(*suppressed_, answer.suppressed);
    if (answer.subject.scan)
        answer.caption.caveat =
            joinSentences({answer.caption.caveat, ignoredFilterText(workspace.lens.filter())});
    showCaption(std::move(answer.caption));
    updateControls();
}

void MemoryTab::updateControls() {
    const Question& question = workspace.selection.question();
    const auto form = static_cast<Form>(bodies_->currentIndex());
    clear_->setVisible(isPartOfLeaks(measure_) || question != Question{});
    forms_->setEnabled(!ofScan_);
    back_->setVisible(form == Form::Flame && flame_->zoomed());
    shapeButton_->setVisible(form == Form::Tree || form == Form::Flame);
    shapeButton_->setLabel(shape_.bottomUp ? "Bottom-up" : "Top-down");
    groupingButton()->setVisible(form != Form::Histograms &&
                                 subjectOf(workspace, measure_, question).regroups());
}

}  // namespace tidemark::viewer

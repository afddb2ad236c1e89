#include "viewer/window/status_bar.hpp"

#include <QMenu>
#include <set>

#include "server/analysis/resident_account.hpp"
#include "server/source/symbols/build_ids.hpp"
#include "viewer/state/settings.hpp"
#include "viewer/widgets/choices.hpp"
#include "viewer/widgets/controls.hpp"
#include "viewer/widgets/icons.hpp"
#include "viewer/widgets/prompt.hpp"
#include "viewer/wording/text.hpp"

namespace tidemark::viewer {
namespace {

using State = Document::State;

constexpr qsizetype kMostListed = 8;
constexpr std::chrono::milliseconds kCaveatRest{1000};

std::pair<QString, Tone> stateOf(const Workspace& workspace) {
    const server::SessionStatus& status = workspace.document.status();
    if (workspace.document.reconnecting()) return {"Reconnecting…", Tone::Warning};
    const JobFactsPtr facts = workspace.peers.facts();
    switch (workspace.peers.live() && !workspace.document.loading() ? State::Live : status.state) {
        case State::Loading:
            return {QString("Loading the detail: %1%").arg(qRound(100 * status.progress)),
                    Tone::Warning};
        case State::Live:
            if (workspace.navigator.following()) return {"Live", Tone::Live};
            return {"Paused, still recording", Tone::Warning};
        case State::AppEnded:
            return {facts ? "Stopped: the job has ended" : "Stopped: the app has ended",
                    Tone::Muted};
        case State::Loaded:
            if (facts && facts->list->isBeingWritten())
                return {"Saved capture of a job that is still being recorded", Tone::Muted};
            if (facts && !(facts->summary && facts->summary->isComplete))
                return {"Saved capture", Tone::Muted};
            return {workspace.document.overview().complete() ? "Complete capture" : "Saved capture",
                    Tone::Muted};
        default:
            return {workspace.document.source().app ? "Disconnected" : "Not read to its end",
                    Tone::Danger};
    }
}

bool stopsEarly(const Document& document) { return !document.overview().ended && !document.live(); }

bool isOnlyTrimmed(const Document& document) {
    const std::span<const server::Gap> gaps = document.gaps();
    return !stopsEarly(document) && gaps.size() == 1 && gaps[0].kind == server::Gap::Kind::Trimmed;
}

// Empty if the capture is whole.
QString gapsText(const Document& document) {
    const std::span<const server::Gap> gaps = document.gaps();
    if (stopsEarly(document) && gaps.empty()) return "Incomplete";
    if (gaps.empty()) return {};
    if (isOnlyTrimmed(document)) return "Detail from " + instantText(gaps[0].range.end);
    return dotted({"Incomplete", counted(gaps.size(), "gap")});
}

QString loadingText(const Document& document) {
    return gapsText(document).isEmpty() && document.overview().counts.lostEvents == 0
               ? "Totals, peaks and leaks are exact already. Curves are coarse."
               : "Curves are coarse until the detail has loaded.";
}

QToolButton* warningButton() {
    QToolButton* button = toolButton("warning");
    button->setFont(fontOf(Type::Small));
    button->setIcon(iconOf(Icon::Warning, &Colors::highlight));
    button->setIconSize({14, 14});
    button->setToolButtonStyle(Qt::ToolButtonTextBesideIcon);
    button->setToolTip("Click for the details");
    return button;
}

// The processes of a job share one budget.
std::vector<Document*> sharersOf(const Workspace& workspace) {
    const OpenJob* job = workspace.peers.openJob();
    return job ? job->documents() : std::vector{&workspace.document};
}

std::uint64_t budgetOf(const Workspace& workspace) {
    const OpenJob* job = workspace.peers.openJob();
    return job ? job->keepBytes() : workspace.document.keepBytes();
}

QString spoolText(const Workspace& workspace) {
    std::uint64_t used = 0;
    for (const Document* document : sharersOf(workspace)) used += document->status().spoolBytes;
    const std::uint64_t budget = budgetOf(workspace);
    return "On disk: " + bytesText(used) +
           (budget == 0 ? ", no limit" : " of " + bytesText(budget));
}

void addSpoolBudgets(QMenu& menu, Workspace& workspace) {
    constexpr std::uint64_t kMiB = 1 << 20;
    const auto offer = [&](const QString& text, std::uint64_t bytes) {
        addChoice(menu, text, bytes == budgetOf(workspace), [&workspace, bytes] {
            rememberSpoolBudget(bytes);
            if (OpenJob* job = workspace.peers.openJob()) return job->setKeepBytes(bytes);
            workspace.document.setKeepBytes(bytes);
        });
    };
    for (const std::uint64_t bytes : std::set{64 * kMiB, 256 * kMiB, 1024 * kMiB, 4096 * kMiB,
                                              16384 * kMiB, budgetOf(workspace)})
        if (bytes != 0) offer("Keep within " + bytesText(bytes), bytes);
    offer("Keep everything", 0);
}

// The job's warnings, each once. They take the place of the shown process's own that say the same.
QStringList withWarningsOfJob(QStringList own, const Peers& peers) {
    if (!peers.openJob()) return own;
    QStringList sentences = peers.openJob()->faults();
    if (const JobFactsPtr facts = peers.facts(); facts && facts->summary) {
        for (const server::JobWarning& warning : facts->summary->warnings) {
            own.removeAll(displayText(warning.text));
            sentences.append(displayText(server::describeWarning(*facts->list, warning)));
        }
    }
    return sentences + own;
}

QString listed(const QStringList& sentences) {
    QStringList shown = sentences.mid(0, kMostListed);
    if (sentences.size() > kMostListed)
        shown.append(QString("And %1 more.").arg(sentences.size() - kMostListed));
    return shown.join("\n\n");
}

}  // namespace

StatusBar::StatusBar(Workspace& workspace, QAction* shortcuts)
    : workspace_(workspace),
      state_(new Label({}, Type::Small)),
      detail_(new Label({}, Type::Small, Tone::Faint)),
      unsaved_(new Label({}, Type::Small, Tone::Muted)),
      spool_(new MenuButton("Disk space for this capture", Type::Small,
                            [this](QMenu& menu) { addSpoolBudgets(menu, workspace_); })),
      gaps_(warningButton()),
      warnings_(warningButton()),
      notes_(toolButton("quiet")),
      runner_(workspace.document, kCaveatRest) {
    setStyleName(*this, "status");
    setFixedHeight(27);
    QToolButton* help = actionButton(shortcuts, Qt::ToolButtonTextOnly);
    help->setObjectName("quiet");
    help->setFont(fontOf(Type::Small));
    notes_->setFont(fontOf(Type::Small));
    notes_->setToolTip("How to take these figures");
    spool_->setToolTip(
        "Past this size, the oldest detail is dropped. Totals, peaks and leaks stay exact.");

    QBoxLayout* layout = row(this, {16, 1, 8, 0}, 14);
    layout->addWidget(state_);
    layout->addWidget(detail_, 1);
    layout->addWidget(gaps_);
    layout->addWidget(warnings_);
    layout->addWidget(notes_);
    layout->addWidget(spool_);
    layout->addWidget(unsaved_);
    layout->addWidget(help);

    connect(gaps_, &QToolButton::clicked, this, &StatusBar::showGaps);
    connect(warnings_, &QToolButton::clicked, this, &StatusBar::showWarnings);
    connect(notes_, &QToolButton::clicked, this,
            [this] { showMessage(window(), "About these figures", listed(caveats(false))); });
    connect(&workspace.document, &Document::captureChanged, this, &StatusBar::findCaveats);
    connect(&workspace.document, &Document::statusChanged, this, &StatusBar::refresh);
    connect(&workspace.peers, &Peers::factsChanged, this, &StatusBar::refresh);
    connect(&workspace.navigator, &Navigator::moved, this, &StatusBar::refreshState);
    findCaveats();
    refresh();
}

void StatusBar::showWarnings() { showMessage(window(), "Warnings", listed(warnings())); }

void StatusBar::showGaps() {
    const Document& document = workspace_.document;
    if (isOnlyTrimmed(document)) {
        showMessage(window(), "Only the newest detail was kept",
                    displayText(document.gaps()[0].description));
    } else {
        showMessage(window(), "This capture is incomplete", listed(gaps()));
    }
}

void StatusBar::findCaveats() {
    runner_.run(
        Urgency::Live,
        [](const server::CapturePtr& capture, const auto&) { return server::caveatsOf(*capture); },
        [this](std::vector<server::Caveat> found) {
            caveats_ = std::move(found);
            refresh();
        });
}

// Gaps have a button of their own, which also tells their times.
QStringList StatusBar::caveats(bool warning) const {
    QStringList sentences;
    for (const server::Caveat& caveat : caveats_) {
        if (caveat.warns == warning && caveat.kind != "gap" && caveat.kind != "cut_short")
            sentences.append(displayText(caveat.text));
    }
    return sentences;
}

QStringList StatusBar::gaps() const {
    QStringList sentences;
    if (stopsEarly(workspace_.document)) {
        sentences.append("It stops before the app's end, so its live blocks may not be leaks.");
        if (const auto resident = server::residentAccountOf(*workspace_.document.capture());
            resident && resident->stopsNearLimit)
            sentences.append(displayText(resident->explainLikelyKill()));
    }
    for (const server::Gap& gap : workspace_.document.gaps()) {
        sentences.append(rangeText(gap.range) + ": " + displayText(gap.description));
    }
    return sentences;
}

QStringList StatusBar::harms() const {
    const Document& document = workspace_.document;
    QStringList sentences;
    if (!document.queryFault().isEmpty())
        sentences.append("A view is out of date: " + displayText(document.queryFault()) + '.');
    const std::span<const server::Gap> all = document.gaps();
    const auto damage = std::ranges::find(all, server::Gap::Kind::Damaged, &server::Gap::kind);
    if (damage != all.end()) sentences.append(displayText(damage->description));
    // The user has supplied that file, and would not look for the fault there.
    for (const std::string& problem : document.overview().symbolProblems)
        if (server::tellsOfAnotherBuild(problem)) sentences.append(displayText(problem));
    return withWarningsOfJob(sentences + caveats(true), workspace_.peers);
}

QStringList StatusBar::warnings() const {
    const Document& document = workspace_.document;
    QStringList sentences = harms();
    for (const auto* texts : {&document.status().warnings, &document.overview().symbolProblems}) {
        for (const std::string& text : *texts) sentences.append(displayText(text));
    }
    sentences.removeDuplicates();
    return sentences;
}

void StatusBar::refreshState() {
    const auto [state, tone] = stateOf(workspace_);
    state_->setText("●  " + state);
    state_->setTone(tone);
}

void StatusBar::refresh() {
    const Document& document = workspace_.document;
    const server::SessionStatus& status = document.status();
    const server::Overview& overview = document.overview();
    refreshState();
    const QString rate = countText(std::llround(status.eventsPerSecond)) + " events/s";
    detail_->setText(document.loading()
                         ? loadingText(document)
                         : dotted({document.live() ? rate : displayText(status.message),
                                   overview.process.unknown.blocks || overview.isOneInstant()
                                       ? ""
                                       : counted(overview.events, "event"),
                                   durationText(overview.end, overview.process.timeUnit)}));
    const QString file = displayText(status.savedTo).section('/', -1);
    const QString kept =
        file.isEmpty() ? "" : (workspace_.peers.live() ? "Saving to " : "Saved to ") + file;
    const bool unsaved = std::ranges::any_of(
        sharersOf(workspace_), [](const Document* one) { return one->status().unsaved; });
    unsaved_->showText(unsaved ? "Not saved" : kept);
    spool_->setVisible(document.source().app.has_value());
    spool_->setLabel(spoolText(workspace_));
    const qsizetype noteCount = caveats(false).size();
    notes_->setVisible(noteCount > 0);
    notes_->setText(counted(noteCount, "note"));

    gaps_->setText(gapsText(document));
    gaps_->setVisible(!gaps_->text().isEmpty());
    const qsizetype warningCount = warnings().size();
    warnings_->setVisible(warningCount > 0);
    warnings_->setText(document.queryFault().isEmpty() ? counted(warningCount, "warning")
                                                       : "A view is out of date");
    if (onWarnings) onWarnings(harms());
}

}  // namespace tidemark::viewer

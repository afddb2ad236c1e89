#include "viewer/window/header_bar.hpp"

#include <QMenu>
#include <QPainter>

#include "server/analysis/caveats.hpp"
#include "server/analysis/resident_account.hpp"
#include "viewer/widgets/cells.hpp"
#include "viewer/widgets/choices.hpp"
#include "viewer/widgets/controls.hpp"
#include "viewer/widgets/icons.hpp"
#include "viewer/window/filter_box.hpp"
#include "viewer/wording/text.hpp"

namespace tidemark::viewer {

namespace {

bool hasLeakFigure(const server::Capture& capture) {
    return server::overviewOf(capture).ended && !server::isWindow(capture);
}

// The name and the tooltip of the figure in the middle. A linked app reports its pools itself, and
// a block of those leaks if it is never freed.
std::pair<QString, QString> wordsForLiveFigure(const server::Capture& capture) {
    if (!hasLeakFigure(capture)) return {"Live", "List the blocks that are still alive"};
    if (server::verdictScanOf(capture))
        return {"Leaked", "List the leaks. Memory that is still reachable is not counted."};
    return {server::overviewOf(capture).process.origin == protocol::Origin::Linked ? "Leaked"
                                                                                   : "Never freed",
            "List the blocks that were never freed"};
}

QString allocationsTip(const server::Overview& overview) {
    QString tip = "List who allocates most often";
    if (const std::uint64_t nested = overview.nested().allocations; nested > 0) {
        tip += QString(
                   ".\nIt adds %1 nested in another pool's blocks to the %2 that the details and "
                   "the report give.")
                   .arg(countText(nested), countText(overview.total.allocations));
    }
    return tip;
}

}  // namespace

// Its width is fixed, so that nothing shifts as a live value changes.
class Figure : public QAbstractButton {
public:
    explicit Figure(const QString& tip) {
        setFixedSize(kLeastWidth, 42);
        setAttribute(Qt::WA_Hover);
        setFocusPolicy(Qt::TabFocus);
        setCursor(Qt::PointingHandCursor);
        setToolTip(tip);
    }

    void setFigure(const QString& name, const QString& value, bool despiteFilter) {
        setAccessibleName(name);
        setAccessibleDescription(value);
        name_ = despiteFilter ? name + ", of all" : name;
        value_ = value;
        setFixedWidth(std::max(kLeastWidth, qRound(textWidth(name_, Type::Caption)) + 20));
        update();
    }

protected:
    void paintEvent(QPaintEvent*) override {
        QPainter painter(this);
        paintHover(painter, *this, 6);
        paintText(painter, QRectF(10, 3, width() - 10, 16), name_, Type::Caption, colors().faint);
        paintText(painter, QRectF(10, 18, width() - 10, 20), value_, Type::Title, colors().text);
    }

private:
    static constexpr int kLeastWidth = 116;

    QString name_;
    QString value_;
};

HeaderBar::HeaderBar(Workspace& workspace, const FileCommands& file, QAction* toggleDetails,
                     QAction* scan, const ShowMeasure& show, const ShowOfJob& showOfJob)
    : workspace_(workspace),
      name_(new Label({}, Type::Title)),
      origin_(new Label({}, Type::Caption, Tone::Faint)),
      switcher_(new MenuButton("Choose the capture to show in detail", Type::Title,
                               [this](QMenu& menu) { fillPeerMenu(menu); })),
      peak_(new Figure({})),
      live_(new Figure({})),
      allocations_(new Figure({})),
      filter_(new FilterBox(workspace)),
      scan_(actionButton(scan, Qt::ToolButtonTextBesideIcon)),
      runner_(workspace.document) {
    setStyleName(*this, "header");
    setFixedHeight(52);
    using JobKind = server::JobQuestion::Kind;
    connect(peak_, &Figure::clicked, this, [this, show, showOfJob] {
        if (workspace_.peers.facts()) return showOfJob(JobKind::LiveAtPeak);
        show(Measure::Live, {server::BlockSet::Kind::LiveAtPeak});
    });
    connect(live_, &Figure::clicked, this, [this, show, showOfJob] {
        if (workspace_.peers.facts()) return showOfJob(JobKind::Leaks);
        show(Measure::Live, {});
    });
    connect(allocations_, &Figure::clicked, this, [this, show, showOfJob] {
        if (workspace_.peers.facts()) return showOfJob(std::nullopt);
        show(Measure::Count, {});
    });

    auto* identity = new QWidget;
    identity->setMaximumWidth(300);
    QBoxLayout* names = column(identity, {0, 4, 12, 7});
    name_->setContentsMargins(6, 4, 0, 0);
    origin_->setContentsMargins(6, 0, 0, 0);
    names->addWidget(switcher_);
    names->addWidget(name_);
    names->addWidget(origin_);
    QToolButton* more = toolButton();
    more->setIcon(iconOf(Icon::Menu));
    more->setToolTip("Menu (F10)");
    more->setShortcut(Qt::Key_F10);
    more->setMenu(file.menu);
    more->setPopupMode(QToolButton::InstantPopup);

    QBoxLayout* layout = row(this, {8, 0, 8, 0}, 4);
    for (QWidget* part : std::initializer_list<QWidget*>{
             actionButton(file.start), identity, verticalRule(), peak_, live_, allocations_}) {
        layout->addWidget(part);
    }
    layout->addStretch(1);
    filter_->setMinimumWidth(150);
    filter_->setMaximumWidth(260);
    layout->addWidget(filter_, 8);
    layout->addSpacing(6);
    layout->addWidget(scan_);
    addLiveCommands();
    addButton(file.save);
    addButton(file.open);
    layout->addWidget(verticalRule());
    layout->addWidget(actionButton(toggleDetails));
    layout->addWidget(more);

    connect(&workspace.document, &Document::statusChanged, this, &HeaderBar::refresh);
    connect(&workspace.navigator, &Navigator::moved, this, &HeaderBar::refreshCommands);
    connect(&workspace.lens, &Lens::filterChanged, this, &HeaderBar::refresh);
    connect(&workspace.peers, &Peers::factsChanged, this, &HeaderBar::refresh);
    connect(&workspace.document, &Document::captureChanged, this, &HeaderBar::countLeaks);
    connect(&workspace.lens, &Lens::suppressionsChanged, this, &HeaderBar::countLeaks);
    countLeaks();
    refresh();
}

void HeaderBar::addButton(QAction* action) {
    buttons_.push_back(actionButton(action, Qt::ToolButtonTextBesideIcon));
    layout()->addWidget(buttons_.back());
}

void HeaderBar::resizeEvent(QResizeEvent*) {
    constexpr int kRoomForWords = 1200;
    constexpr int kRoomForScanWords = 1120;
    constexpr int kScanButtonWidth = 140;
    const auto fit = [this](QToolButton& button, int room) {
        const bool words = width() >= room;
        button.setToolButtonStyle(words ? Qt::ToolButtonTextBesideIcon : Qt::ToolButtonIconOnly);
        button.setIconSize({words ? 20 : 16, 16});
    };
    fit(*scan_, kRoomForScanWords);
    const bool ofApp = workspace_.document.source().app || workspace_.peers.live();
    for (QToolButton* button : buttons_)
        fit(*button, kRoomForWords + (ofApp ? kScanButtonWidth : 0));
}

void HeaderBar::fillPeerMenu(QMenu& menu) {
    Peers& peers = workspace_.peers;
    for (const server::JobMember& member : peers.job().members) {
        if (!peers.colorOf(member)) continue;  // the tab Processes has them all
        addChoice(menu, peers.nameOf(member), &member == &peers.shown(),
                  [&peers, given = member.given] { peers.requestShow(given); });
    }
}

void HeaderBar::countLeaks() {
    if (!hasLeakFigure(*workspace_.document.capture())) return;
    runner_.run(
        Urgency::User,
        [rules = workspace_.lens.suppressions()](const auto& capture, const std::stop_token& stop) {
            return server::findLeaks(*capture, rules, {}, {}, stop, {1}).leaked.bytes;
        },
        [this](std::uint64_t bytes) {
            leakedBytes_ = bytes;
            refresh();
        });
}

void HeaderBar::addLiveCommands() {
    Document& document = workspace_.document;
    Navigator& navigator = workspace_.navigator;
    const Peers& peers = workspace_.peers;
    pause_ = addCommand(*this, "Pause", {Qt::Key_P}, [&navigator] {
        navigator.following() ? navigator.pause() : navigator.resume();
    });
    pause_->setToolTip("Hold the timeline still, or follow the app again. Recording goes on. (P)");
    disconnect_ = addCommand(
        *this, document.attached() ? "Detach" : "Disconnect", {},
        [&document, &peers] { peers.openJob() ? peers.openJob()->stop() : document.stop(); },
        iconOf(Icon::Stop));
    disconnect_->setToolTip(
        document.attached() ? "Scan the process for leaks, and stop recording it. It keeps running."
                            : "Stop receiving. The app goes on, and all that has arrived is kept.");
    reconnect_ = addCommand(
        *this, "Reconnect", {Qt::CTRL | Qt::Key_R},
        [&document, &peers] {
            peers.openJob() ? peers.openJob()->reconnect() : document.reconnect();
        },
        iconOf(Icon::Reconnect));
    for (QAction* action : {pause_, disconnect_, reconnect_}) {
        addButton(action);
        connect(action, &QAction::enabledChanged, buttons_.back(), &QWidget::setVisible);
    }
}

void HeaderBar::refresh() {
    const Document& document = workspace_.document;
    const server::Overview& overview = document.overview();
    const Peers& peers = workspace_.peers;
    const QString program = displayText(overview.programName());
    name_->showText(peers.several() ? "" : program);
    switcher_->setVisible(peers.several());
    switcher_->setLabel(peers.nameOf(peers.shown()));
    const QString source = displayText(document.source().name());
    const auto pid = overview.process.pid;
    origin_->setText(peers.several()
                         ? dotted({program, QString("one of %1").arg(peers.job().members.size())})
                         : dotted({source == program ? "" : source,
                                   pid == 0 ? "" : QString("pid %1").arg(pid)}));

    refreshCommands();
    if (const JobFactsPtr facts = peers.facts()) return showJobFigures(*facts);

    const bool filtered = !workspace_.lens.filter().empty();
    peak_->setToolTip("List who held the peak (K)");
    const bool estimate = server::isEstimate(overview);
    const auto live =
        hasLeakFigure(*document.capture()) ? leakedBytes_ : overview.total.liveBytes();
    const bool hasBlocks = !server::hasOnlyResidentMemory(*document.capture());
    if (hasBlocks) {
        peak_->setFigure("Peak",
                         overview.isOneInstant()
                             ? "Not known"
                             : estimated(estimate, bytesText(overview.total.peakBytes)),
                         filtered);
    } else if (const auto resident = server::residentAccountOf(*document.capture())) {
        peak_->setFigure("Peak RSS", bytesText(resident->peak.bytes), filtered);
    }
    const auto [liveName, liveTip] = wordsForLiveFigure(*document.capture());
    live_->setToolTip(liveTip);
    live_->setFigure(liveName,
                     !hasBlocks ? "Not known"
                     : live     ? estimated(estimate, bytesText(*live))
                                : "…",
                     filtered);
    const std::uint64_t nested = overview.nested().allocations;
    allocations_->setFigure(
        nested > 0 ? "Allocations, with nested" : "Allocations",
        overview.process.unknown.turnover || !hasBlocks
            ? "Not known"
            : estimated(estimate, countText(overview.total.allocations + nested)),
        filtered);
    allocations_->setToolTip(allocationsTip(overview));
}

void HeaderBar::showJobFigures(const JobFacts& facts) {
    const bool filtered = !workspace_.lens.filter().empty();
    const std::optional<server::JobSummary>& summary = facts.summary;
    const QString processes = displayText(server::formatProcesses(facts.list->size()));
    name_->showText({});
    switcher_->show();
    origin_->setText("shown in detail, of " + processes);
    peak_->setFigure("Peak of the job",
                     summary ? sizeText(summary->peak.bytes, summary->isEstimate) : "…", filtered);
    peak_->setToolTip(
        "The most that all processes had allocated at one time. Click to list who held it.");
    live_->setFigure("Leaked in the job",
                     summary ? sizeText(summary->leaks.bytes, summary->isEstimate) : "…", filtered);
    live_->setToolTip("List the leaks of all the processes that have ended");
    const std::optional<protocol::JobPeak>& resident = facts.list->residentPeak();
    allocations_->setFigure("Resident peak",
                            resident ? bytesText(resident->residentBytes) : "Not known", filtered);
    allocations_->setToolTip(
        "The most that all processes had in RAM at one time. Shared pages count once. Click to "
        "see the share of each.");
}

void HeaderBar::refreshCommands() {
    const Document& document = workspace_.document;
    const Document::State state = document.status().state;
    scan_->setVisible(document.live());
    pause_->setEnabled(workspace_.peers.live());
    disconnect_->setEnabled(workspace_.peers.live() || document.reconnecting());
    reconnect_->setEnabled(state == Document::State::Disconnected && document.source().app &&
                           !document.reconnecting() && !document.attached());
    const bool following = workspace_.navigator.following();
    const QString verb = following ? "Pause" : "Resume";
    if (pause_->text() != verb || pause_->icon().isNull()) {
        pause_->setText(verb);
        pause_->setIcon(following ? iconOf(Icon::Pause) : iconOf(Icon::Play, &Colors::accent));
    }
}

}  // namespace tidemark::viewer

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
                     QAction* scan, const ShowMeasure& show)
    : workspace_(workspace),
      name_(new Label({}, Type::Title)),
      origin_(new Label({}, Type::Caption, Tone::Faint)),
      switcher_(new MenuButton("Choose the capture to show in detail", Type::Title,
                               [this](QMenu& menu) { fillPeerMenu(menu); })),
      peak_(new Figure("List who held the peak (K)")),
      live_(new Figure({})),
      allocations_(new Figure({})),
      filter_(new FilterBox(workspace)),
      scan_(actionButton(scan, Qt::ToolButtonTextBesideIcon)),
      runner_(workspace.document) {
    setStyleName(*this, "header");
    setFixedHeight(52);
    connect(peak_, &Figure::clicked, this,
            [show] { show(Measure::Live, {server::BlockSet::Kind::LiveAtPeak}); });
    connect(live_, &Figure::clicked, this, [show] { show(Measure::Live, {}); });
    connect(allocations_, &Figure::clicked, this, [show] { show(Measure::Count, {}); });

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
    connect(&workspace.peers, &Peers::membersChanged, this, &HeaderBar::refresh);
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
    const bool ofApp = workspace_.document.source().app.has_value();
    for (QToolButton* button : buttons_)
        fit(*button, kRoomForWords + (ofApp ? kScanButtonWidth : 0));
}

void HeaderBar::fillPeerMenu(QMenu& menu) {
    Peers& peers = workspace_.peers;
    for (const server::JobMember& member : peers.job().members) {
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
    pause_ = addCommand(*this, "Pause", {Qt::Key_P}, [&navigator] {
        navigator.following() ? navigator.pause() : navigator.resume();
    });
    pause_->setToolTip("Hold the timeline still, or follow the app again. Recording goes on. (P)");
    disconnect_ = addCommand(
        *this, "Disconnect", {}, [&document] { document.stop(); }, iconOf(Icon::Stop));
    disconnect_->setToolTip("Stop receiving. The app goes on, and all that has arrived is kept.");
    reconnect_ = addCommand(
        *this, "Reconnect", {Qt::CTRL | Qt::Key_R}, [&document] { document.reconnect(); },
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

    const bool filtered = !workspace_.lens.filter().empty();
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
    refreshCommands();
}

void HeaderBar::refreshCommands() {
    const Document& document = workspace_.document;
    const Document::State state = document.status().state;
    scan_->setVisible(document.live());
    pause_->setEnabled(document.live());
    disconnect_->setEnabled(document.live() || document.reconnecting());
    reconnect_->setEnabled(state == Document::State::Disconnected && document.source().app &&
                           !document.reconnecting());
    const bool following = workspace_.navigator.following();
    const QString verb = following ? "Pause" : "Resume";
    if (pause_->text() != verb || pause_->icon().isNull()) {
        pause_->setText(verb);
        pause_->setIcon(following ? iconOf(Icon::Pause) : iconOf(Icon::Play, &Colors::accent));
    }
}

}  // namespace tidemark::viewer

#include "viewer/window/header_bar.hpp"

#include <QPainter>

#include "viewer/theme/icons.hpp"
#include "viewer/widgets/controls.hpp"
#include "viewer/widgets/text.hpp"

namespace tidemark::viewer {

// Its width is fixed, so that nothing shifts as a live value changes.
class Figure : public QAbstractButton {
public:
    explicit Figure(const QString& tip) {
        setFixedSize(116, 42);
        setAttribute(Qt::WA_Hover);
        setFocusPolicy(Qt::TabFocus);
        setCursor(Qt::PointingHandCursor);
        setToolTip(tip);
    }

    void setFigure(const QString& name, const QString& value) {
        setAccessibleName(name);
        setAccessibleDescription(value);
        name_ = name;
        value_ = value;
        update();
    }

protected:
    void paintEvent(QPaintEvent*) override {
        QPainter painter(this);
        if (underMouse() || hasFocus()) paintRounded(painter, rect(), 6, colors().raised);
        paintText(painter, QRectF(10, 3, width() - 10, 16), name_, Type::Caption, colors().faint);
        paintText(painter, QRectF(10, 18, width() - 10, 20), value_, Type::Title, colors().text);
    }

private:
    QString name_;
    QString value_;
};

HeaderBar::HeaderBar(Workspace& workspace, const FileCommands& file, QAction* toggleDetails,
                     const std::function<void(std::size_t)>& showList)
    : workspace_(workspace),
      name_(new Label({}, Type::Title)),
      origin_(new Label({}, Type::Caption, Tone::Faint)),
      peak_(new Figure("List who held the peak")),
      live_(new Figure("List the blocks that are still alive")),
      allocations_(new Figure("List the busiest sites")) {
    setStyleName(*this, "header");
    setFixedHeight(52);
    const auto lists = [this, showList](const server::BlockSet& question) {
        return [this, showList, question] {
            workspace_.selection.ask(question);
            showList(0);
        };
    };
    connect(peak_, &Figure::clicked, this, lists({server::BlockSet::Kind::LiveAtPeak}));
    connect(live_, &Figure::clicked, this, lists({}));
    connect(allocations_, &Figure::clicked, this, [showList] { showList(1); });

    auto* identity = new QWidget;
    identity->setMaximumWidth(300);
    QBoxLayout* names = column(identity, {4, 8, 16, 9});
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
    addLiveCommands();
    layout->addWidget(actionButton(file.save, Qt::ToolButtonTextBesideIcon));
    layout->addWidget(actionButton(file.open, Qt::ToolButtonTextBesideIcon));
    layout->addWidget(verticalRule());
    layout->addWidget(actionButton(toggleDetails));
    layout->addWidget(more);

    connect(&workspace.document, &Document::statusChanged, this, &HeaderBar::refresh);
    connect(&workspace.navigator, &Navigator::moved, this, &HeaderBar::refresh);
    refresh();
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
        QToolButton* button = actionButton(action, Qt::ToolButtonTextBesideIcon);
        connect(action, &QAction::enabledChanged, button, &QWidget::setVisible);
        layout()->addWidget(button);
    }
}

void HeaderBar::refresh() {
    const Document& document = workspace_.document;
    const server::Overview& overview = document.overview();
    name_->setText(displayText(overview.programName()));
    const auto pid = overview.process.pid;
    origin_->setText(dotted(
        {displayText(document.source().name()), pid == 0 ? "" : QString("pid %1").arg(pid)}));
    peak_->setFigure("Peak", bytesText(overview.total.peakBytes));
    live_->setFigure(overview.ended ? "Leaked" : "Live", bytesText(overview.total.liveBytes()));
    allocations_->setFigure("Allocations",
                            countText(overview.total.allocations + overview.nested().allocations));

    const Document::State state = document.status().state;
    pause_->setEnabled(document.live());
    disconnect_->setEnabled(document.live() || state == Document::State::Connecting);
    reconnect_->setEnabled(state == Document::State::Disconnected && document.source().app);
    const bool following = workspace_.navigator.following();
    const QString verb = following ? "Pause" : "Resume";
    if (pause_->text() != verb || pause_->icon().isNull()) {
        pause_->setText(verb);
        pause_->setIcon(following ? iconOf(Icon::Pause) : iconOf(Icon::Play, &Colors::accent));
    }
}

}  // namespace tidemark::viewer

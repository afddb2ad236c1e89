#include "viewer/window/capture_page.hpp"

#include <QMenu>
#include <QSplitter>

#include "viewer/details/block_section.hpp"
#include "viewer/details/details_pane.hpp"
#include "viewer/lists/list_panel.hpp"
#include "viewer/state/settings.hpp"
#include "viewer/theme/icons.hpp"
#include "viewer/timeline/gestures.hpp"
#include "viewer/timeline/minimap.hpp"
#include "viewer/timeline/overlays.hpp"
#include "viewer/widgets/controls.hpp"
#include "viewer/widgets/row_table.hpp"
#include "viewer/window/header_bar.hpp"
#include "viewer/window/status_bar.hpp"

namespace tidemark::viewer {
namespace {

constexpr double kZoomStep = 0.75;
constexpr double kPanStep = 0.1;

QSplitter* split(const QString& name, Qt::Orientation orientation, QWidget* first, QWidget* second,
                 const QList<int>& sizes) {
    auto* splitter = new QSplitter(orientation);
    splitter->setHandleWidth(1);
    splitter->setChildrenCollapsible(false);
    splitter->addWidget(first);
    splitter->addWidget(second);
    splitter->setSizes(sizes);
    splitter->restoreState(rememberedSplit(name));
    QObject::connect(splitter, &QSplitter::splitterMoved, splitter,
                     [splitter, name] { rememberSplit(name, splitter->saveState()); });
    return splitter;
}

}  // namespace

CapturePage::CapturePage(std::unique_ptr<Document> document, const FileCommands& file)
    : document_(std::move(document)),
      workspace_(*document_),
      timeline_(new TimelineView(workspace_)),
      lists_(new ListPanel(workspace_)),
      details_(new DetailsPane(workspace_)) {
    QAction* toggleDetails = addCommand(
        *this, "Show or hide the details", {Qt::Key_Q},
        [this] { details_->setVisible(details_->isHidden()); }, iconOf(Icon::Panel));
    addListCommands();

    QSplitter* main = split("lists", Qt::Vertical, buildTimelinePanel(), lists_, {6500, 3500});
    QBoxLayout* layout = column(this);
    layout->addWidget(new HeaderBar(workspace_, file, toggleDetails,
                                    [this](std::size_t tab) { lists_->showTab(tab); }));
    layout->addWidget(split("details", Qt::Horizontal, main, details_, {6800, 3200}), 1);
    layout->addWidget(new StatusBar(workspace_, file.shortcuts));
    setFocusProxy(timeline_);
}

// The views use the workspace, so they go before it.
CapturePage::~CapturePage() { qDeleteAll(findChildren<QWidget*>(Qt::FindDirectChildrenOnly)); }

QWidget* CapturePage::buildTimelinePanel() {
    QWidget* panel = styledBox("panel");
    panel->setMinimumHeight(160);
    auto* menu = new QMenu(panel);
    new Gestures(*timeline_, workspace_, *menu);

    auto* tools = new QWidget;
    tools->setFixedWidth(kGutterWidth);
    QBoxLayout* buttons = row(tools, {10, 0, 0, 0}, 4);
    addTimelineCommands(*buttons, *menu);
    buttons->addStretch();

    QBoxLayout* top = row(nullptr, {0, 8, 10, 2});
    top->addWidget(tools);
    top->addWidget(new Minimap(workspace_), 1);
    QBoxLayout* layout = column(panel);
    layout->addLayout(top);
    layout->addWidget(timeline_, 1);
    return panel;
}

void CapturePage::addTimelineCommands(QBoxLayout& buttons, QMenu& menu) {
    Navigator& navigator = workspace_.navigator;
    const auto zoom = [this](double factor) {
        return [this, factor] { workspace_.navigator.zoom(factor, timeline_->pointedTime()); };
    };
    QAction* whole = addCommand(
        *this, "Show the whole capture", {Qt::Key_0}, [&navigator] { navigator.showAll(); },
        iconOf(Icon::Fit));
    for (QAction* action : {addCommand(*this, "Zoom out", {Qt::Key_S, Qt::Key_Minus},
                                       zoom(1 / kZoomStep), iconOf(Icon::Minus)),
                            addCommand(*this, "Zoom in", {Qt::Key_W, Qt::Key_Plus}, zoom(kZoomStep),
                                       iconOf(Icon::Plus)),
                            whole}) {
        QToolButton* button = actionButton(action);
        button->setObjectName("compact");
        buttons.addWidget(button);
    }
    addCommand(*this, "Pan left", {Qt::Key_A}, [&navigator] { navigator.pan(-kPanStep); });
    addCommand(*this, "Pan right", {Qt::Key_D}, [&navigator] { navigator.pan(kPanStep); });
    addCommand(*this, "Centre the selection", {Qt::Key_F}, [this] {
        if (const auto time = selectedTime()) workspace_.navigator.focus(*time);
    });

    QAction* zoomTo = menu.addAction("Zoom to the selection", this, [this] {
        if (const auto time = selectedTime()) workspace_.navigator.zoomTo(*time);
    });
    menu.addAction(whole);
    whole->setIconVisibleInMenu(false);
    menu.addSeparator();
    menu.addAction("Select all that is in view", this,
                   [this] { workspace_.selection.askRange(workspace_.navigator.view()); });
    QAction* clear =
        menu.addAction("Clear the selection", this, [this] { workspace_.selection.clear(); });
    menu.addSeparator();
    menu.addAction("Collapse all tracks", this, [this] { timeline_->setAllCollapsed(true); });
    menu.addAction("Expand all tracks", this, [this] { timeline_->setAllCollapsed(false); });
    connect(&menu, &QMenu::aboutToShow, this, [this, zoomTo, clear] {
        zoomTo->setEnabled(selectedTime().has_value());
        clear->setEnabled(!workspace_.selection.empty());
    });
}

void CapturePage::addListCommands() {
    const auto step = [this](int direction) {
        return [this, direction] {
            const Pick& pick = workspace_.selection.pick();
            (pick.block && pick.group ? details_->blocks().table() : lists_->table())
                .step(direction);
        };
    };
    addCommand(*this, "Previous", {Qt::Key_Comma}, step(-1));
    addCommand(*this, "Next", {Qt::Key_Period}, step(1));
    addCommand(*this, "Search", {Qt::Key_Slash, QKeySequence::Find},
               [this] { lists_->focusSearch(); });
    addCommand(*this, "Deselect", {Qt::Key_Escape}, [this] {
        if (!lists_->endSearch()) workspace_.selection.stepBack();
    });
    for (std::size_t tab = 0; tab < lists_->tabCount(); ++tab) {
        addCommand(*this, "Show a list", {QKeySequence(QString::number(tab + 1))},
                   [this, tab] { lists_->showTab(tab); });
    }
}

std::optional<server::TimeRange> CapturePage::selectedTime() const {
    const server::Overview& overview = document_->overview();
    const Pick& pick = workspace_.selection.pick();
    if (pick.block) return {{pick.block->start, std::min(pick.block->end, overview.end)}};
    if (pick.anomaly) return {{pick.anomaly->firstTime, pick.anomaly->firstTime}};
    return workspace_.selection.questionTime(overview);
}

}  // namespace tidemark::viewer

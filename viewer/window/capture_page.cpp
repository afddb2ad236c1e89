#include "viewer/window/capture_page.hpp"

#include <QMenu>
#include <QSplitter>

#include "viewer/details/details_pane.hpp"
#include "viewer/lists/list_panel.hpp"
#include "viewer/lists/memory_tab.hpp"
#include "viewer/state/settings.hpp"
#include "viewer/theme/icons.hpp"
#include "viewer/timeline/cursor_keys.hpp"
#include "viewer/timeline/gestures.hpp"
#include "viewer/timeline/minimap.hpp"
#include "viewer/timeline/overlays.hpp"
#include "viewer/widgets/controls.hpp"
#include "viewer/window/banners.hpp"
#include "viewer/window/header_bar.hpp"
#include "viewer/window/scan_command.hpp"
#include "viewer/window/status_bar.hpp"

namespace tidemark::viewer {
namespace {

constexpr int kTimelineBesideLargeLists = 290;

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

CapturePage::CapturePage(Document& document, const FileCommands& file)
    : workspace_(document),
      timeline_(new TimelineView(workspace_)),
      lists_(new ListPanel(workspace_,
                           addCommand(
                               *this, "Enlarge or shrink this panel", {Qt::Key_E},
                               [this] { toggleLargeLists(); }, iconOf(Icon::Enlarge)),
                           file.add)),
      details_(new DetailsPane(workspace_)),
      scan_(new ScanCommand(*this, document, [this](const server::PointerScan& scan) {
          // The Holders tab shows the latest scan too, so it may stay in front.
          const bool stays = lists_->current().name() == "Holders" && !server::hasFailed(scan);
          lists_->memory().showScan(scan);
          lists_->showTab(stays ? "Holders" : "Memory");
      })) {
    QAction* toggleDetails = addCommand(
        *this, "Show or hide the details", {Qt::Key_Q},
        [this] {
            details_->setVisible(details_->isHidden());
            rememberDetailsShown(!details_->isHidden());
        },
        iconOf(Icon::Panel));
    auto* header = new HeaderBar(workspace_, file, toggleDetails, scan_,
                                 [this](Measure measure, const server::BlockSet& question) {
                                     showMeasure(measure, question);
                                 });
    addListCommands(header->filter());
    addSharingCommands();
    auto* status = new StatusBar(workspace_, file.shortcuts);
    auto* warnings = new WarningBanner([status] { status->showWarnings(); });
    status->onWarnings = [warnings](const QStringList& all) { warnings->setWarnings(all); };

    listSplit_ = split("lists", Qt::Vertical, buildTimelinePanel(), lists_, {6100, 3900});
    QBoxLayout* layout = column(this);
    layout->addWidget(header);
    layout->addWidget(warnings);
    layout->addWidget(filterBanner(workspace_));
    layout->addWidget(split("details", Qt::Horizontal, listSplit_, details_, {6800, 3200}), 1);
    layout->addWidget(status);
    if (!rememberedDetailsShown()) details_->hide();
    // A file of sums ends wherever its last snapshot fell, so its peak says more.
    if (document.overview().process.unknown.blocks) workspace_.selection.askPeak({});
    chainTabOrder(*this);
    setFocusProxy(timeline_);
}

// The views use the workspace, so they go before it. The gestures go first of all, or they would
// hear of the pointer leaving a timeline that is half destroyed.
CapturePage::~CapturePage() {
    delete gestures_;
    qDeleteAll(findChildren<QWidget*>(Qt::FindDirectChildrenOnly));
}

void CapturePage::takeOverFrom(const CapturePage& other) {
    const Workspace& theirs = other.workspace_;
    server::Filter filter = carriedOver(theirs.lens.filter(), *theirs.document.capture(),
                                        *workspace_.document.capture());
    filter.sites.reset();  // a pool or thread that this capture lacks is left out of it
    workspace_.lens.setFilter(filter);
    workspace_.lens.setGrouping(theirs.lens.grouping());
    workspace_.lens.setStacked(theirs.lens.stacking().has_value());
    if (theirs.selection.question() == server::BlockSet{server::BlockSet::Kind::LiveAtPeak})
        workspace_.selection.askPeak({});
    lists_->takeOverFrom(*other.lists_);
}

QWidget* CapturePage::buildTimelinePanel() {
    QWidget* panel = styledBox("panel");
    panel->setMinimumHeight(160);
    auto* menu = new QMenu(panel);
    gestures_ = new Gestures(*timeline_, workspace_, *menu);
    new CursorKeys(*timeline_, workspace_);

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

void CapturePage::showMeasure(Measure measure, const server::BlockSet& question) {
    lists_->memory().showMeasure(measure, question);
    lists_->showTab(lists_->memory());
}

void CapturePage::toggleLargeLists() {
    if (usualSizes_.empty()) {
        usualSizes_ = listSplit_->sizes();
        listSplit_->setSizes({kTimelineBesideLargeLists, height() - kTimelineBesideLargeLists});
    } else {
        listSplit_->setSizes(std::exchange(usualSizes_, {}));
    }
}

std::optional<server::TimeRange> CapturePage::selectedTime() const {
    const server::Overview& overview = workspace_.document.overview();
    const Pick& pick = workspace_.selection.pick();
    if (pick.block) return {{pick.block->start, std::min(pick.block->end, overview.end)}};
    if (pick.anomaly) return {{pick.anomaly->firstTime, pick.anomaly->firstTime}};
    if (pick.gpuWork) return pick.gpuWork->range;
    if (pick.failure) return {{pick.failure->time, pick.failure->time}};
    if (pick.finding) return pick.finding->finding().range;
    return workspace_.selection.questionTime(overview);
}

}  // namespace tidemark::viewer

#include "viewer/window/capture_page.hpp"

#include <QClipboard>
#include <QGuiApplication>
#include <QMenu>
#include <QSplitter>

#include "viewer/details/block_section.hpp"
#include "viewer/details/details_pane.hpp"
#include "viewer/details/source_section.hpp"
#include "viewer/state/settings.hpp"
#include "viewer/tabs/list_panel.hpp"
#include "viewer/tabs/memory_tab.hpp"
#include "viewer/tabs/whole_job_tab.hpp"
#include "viewer/timeline/cursor_keys.hpp"
#include "viewer/timeline/gestures.hpp"
#include "viewer/timeline/minimap.hpp"
#include "viewer/timeline/overlays.hpp"
#include "viewer/timeline/timeline_view.hpp"
#include "viewer/widgets/choices.hpp"
#include "viewer/widgets/controls.hpp"
#include "viewer/widgets/icons.hpp"
#include "viewer/widgets/prompt.hpp"
#include "viewer/window/banners.hpp"
#include "viewer/window/filter_box.hpp"
#include "viewer/window/header_bar.hpp"
#include "viewer/window/picture.hpp"
#include "viewer/window/scan_command.hpp"
#include "viewer/window/status_bar.hpp"
#include "viewer/wording/text.hpp"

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

constexpr double kZoomStep = 0.75;
constexpr double kPanStep = 0.1;
constexpr std::size_t kNumberedTabs = 9;
constexpr int kMostRowsCopied = 10'000;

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
    auto* header = new HeaderBar(
        workspace_, file, toggleDetails, scan_,
        [this](Measure measure, const server::BlockSet& question) {
            showMeasure(measure, question);
        },
        [this](std::optional<server::JobQuestion::Kind> kind) {
            if (kind) lists_->wholeJob().showKind(*kind);
            lists_->showTab(kind ? "Whole job" : "Processes");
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
    if (!other.usualSizes_.empty()) {
        usualSizes_ = other.usualSizes_;
        listSplit_->setSizes(other.listSplit_->sizes());
    }
    if (workspace_.peers.facts() && !theirs.navigator.following()) {
        const server::Time shift = theirs.peers.origin() - workspace_.peers.origin();
        const server::TimeRange view = theirs.navigator.view();
        workspace_.navigator.show({view.begin + shift, view.end + shift});
    }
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

void CapturePage::addTimelineCommands(QBoxLayout& buttons, QMenu& menu) {
    Navigator& navigator = workspace_.navigator;
    const auto zoom = [this](double factor) {
        return [this, factor] {
            std::optional<server::Time> anchor = timeline_->pointedTime();
            const std::optional<server::TimeRange> selected = selectedTime();
            if (!anchor && selected && workspace_.navigator.view().contains(selected->begin))
                anchor = selected->begin + selected->length() / 2;
            workspace_.navigator.zoom(factor, anchor);
        };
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
    menu.addAction("Save a picture of the timeline…", this,
                   [this] { savePicture(*timeline_, workspace_.document); });
    menu.addAction("Collapse all tracks", this, [this] { timeline_->setAllCollapsed(true); });
    menu.addAction("Expand all tracks", this, [this] { timeline_->setAllCollapsed(false); });
    addCommand(*this, "The timeline's menu", {Qt::Key_Menu, Qt::SHIFT | Qt::Key_F10},
               [this, &menu] { menu.popup(timeline_->mapToGlobal(timeline_->rect().center())); });
    connect(&menu, &QMenu::aboutToShow, this, [this, zoomTo, clear] {
        zoomTo->setEnabled(selectedTime().has_value());
        clear->setEnabled(!workspace_.selection.empty());
    });
}

void CapturePage::addListCommands(FilterBox& filter) {
    const auto step = [this](int direction) {
        return [this, direction] {
            const Pick& pick = workspace_.selection.pick();
            RowTable* table =
                pick.block && pick.group ? &details_->blocks().table() : lists_->current().table();
            if (table) table->step(direction);
        };
    };
    addCommand(*this, "Previous", {Qt::Key_Comma}, step(-1));
    addCommand(*this, "Next", {Qt::Key_Period}, step(1));
    addCommand(*this, "Filter", {Qt::Key_Slash, QKeySequence::Find}, [&filter] {
        filter.setFocus();
        filter.selectAll();
    });
    connect(&filter, &QLineEdit::returnPressed, this, [this] {
        setFocus();
        if (RowTable* table = lists_->current().table()) {
            table->setFocus();
            table->step(0);
        }
    });
    addCommand(*this, "Next pane", {Qt::Key_F6}, [this] { focusNextPane(); });
    addCommand(*this, "Holders of the peak", {Qt::Key_K}, [this] {
        lists_->memory().showNextPeak();
        lists_->showTab(lists_->memory());
    });
    const auto opens = [this](MenuButton* (Tab::*buttonOf)() const) {
        return [this, buttonOf] {
            MenuButton* button = (lists_->current().*buttonOf)();
            if (button && button->isVisible()) button->openMenu();
        };
    };
    addCommand(*this, "The tab's title", {Qt::Key_T}, opens(&Tab::titleButton));
    addCommand(*this, "Group the blocks", {Qt::Key_G}, opens(&Tab::groupingButton));
    addCommand(*this, "Next form", {Qt::Key_V}, [this] {
        lists_->showTab(lists_->memory());
        lists_->memory().showNextForm();
    });
    addCommand(*this, "Deselect", {Qt::Key_Escape}, [this, &filter] { stepBack(filter); });
    for (std::size_t place = 0; place < kNumberedTabs; ++place) {
        addCommand(*this, "Show a tab", {QKeySequence(QString::number(place + 1))}, [this, place] {
            const std::vector<Tab*> tabs = lists_->tabs();
            if (place >= tabs.size()) return;
            lists_->showTab(*tabs[place]);
            tabs[place]->body()->setFocus();
        });
    }
}

// Undoes one thing each time, and the filter last.
void CapturePage::stepBack(FilterBox& filter) {
    if (filter.hasFocus()) {
        filter.clear();
        setFocus();
    } else if (lists_->current().stepBack()) {
        return;
    } else if (workspace_.selection.empty()) {
        workspace_.lens.setFilter({});
    } else {
        workspace_.selection.stepBack();
    }
}

void CapturePage::addSharingCommands() {
    sharing_ = {addCommand(*this, "Copy the details", {Qt::CTRL | Qt::SHIFT | Qt::Key_C},
                           [this] { details_->copy(); }),
                addCommand(*this, "Copy the table", {Qt::CTRL | Qt::SHIFT | Qt::Key_A},
                           [this] { copyTable(); }),
                addCommand(*this, "Save a picture…", {Qt::CTRL | Qt::SHIFT | Qt::Key_S},
                           [this] { savePicture(*this, workspace_.document); }),
                addCommand(*this, "Open the source in the editor", {Qt::CTRL | Qt::Key_E},
                           [this] { details_->source().edit(); })};
}

void CapturePage::copyTable() {
    const RowTable* table = lists_->current().table();
    const int rows = table ? table->model()->rowCount() : 0;
    if (rows == 0) return showToast(*lists_, "This tab shows no rows to copy");
    const Caption& caption = lists_->current().caption();
    QStringList lines{dotted({caption.title, caption.summary, caption.caveat}), table->headings()};
    for (int position = 0; position < std::min(rows, kMostRowsCopied); ++position)
        lines.append(table->textOfRow(position));
    const QString part =
        rows > kMostRowsCopied ? "the first " + countText(kMostRowsCopied) + " of " : "";
    if (!part.isEmpty()) lines.append("These are " + part + counted(rows, "row") + '.');
    QGuiApplication::clipboard()->setText(lines.join('\n') + '\n');
    showToast(*lists_, "Copied " + part + counted(rows, "row"));
}

void CapturePage::focusNextPane() {
    const QWidget* focused = window()->focusWidget();
    if (focused == timeline_) {
        lists_->current().body()->setFocus();
    } else if (!lists_->isAncestorOf(focused) || !details_->takeFocus()) {
        timeline_->setFocus();
    }
}

}  // namespace tidemark::viewer

// A capture page's commands: the keys, buttons and menu items that act on its views.
#include <QClipboard>
#include <QGuiApplication>
#include <QMenu>

#include "viewer/details/block_section.hpp"
#include "viewer/details/details_pane.hpp"
#include "viewer/details/source_section.hpp"
#include "viewer/lists/list_panel.hpp"
#include "viewer/lists/memory_tab.hpp"
#include "viewer/theme/icons.hpp"
#include "viewer/timeline/timeline_view.hpp"
#include "viewer/widgets/choices.hpp"
#include "viewer/widgets/controls.hpp"
#include "viewer/widgets/prompt.hpp"
#include "viewer/widgets/text.hpp"
#include "viewer/window/capture_page.hpp"
#include "viewer/window/filter_box.hpp"
#include "viewer/window/picture.hpp"

namespace tidemark::viewer {

namespace {

constexpr double kZoomStep = 0.75;
constexpr double kPanStep = 0.1;
constexpr std::size_t kNumberedTabs = 9;
constexpr int kMostRowsCopied = 10'000;

}  // namespace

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

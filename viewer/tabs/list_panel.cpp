#include "viewer/tabs/list_panel.hpp"

#include <QStackedWidget>
#include <QTabBar>

#include "viewer/tabs/address_map_view.hpp"
#include "viewer/tabs/memory_tab.hpp"
#include "viewer/tabs/whole_job_tab.hpp"
#include "viewer/widgets/controls.hpp"

namespace tidemark::viewer {
namespace {

// For the widest corner, the button that enlarges the panel, and the margins.
constexpr int kRoomBesideTabs = 284;

class AddressTab : public Tab {
public:
    explicit AddressTab(Workspace& shared) : Tab(shared) {
        auto* map = new AddressMapView(shared);
        addBody(map);
        setFocusProxy(map);
    }

    QString name() const override {
        const server::Overview& overview = workspace.document.overview();
        return overview.pools.empty() || overview.process.unknown.lifetimes ? "" : "Address map";
    }
    bool answers(const server::BlockSet&) const override { return true; }
};

}  // namespace

ListPanel::ListPanel(Workspace& workspace, QAction* enlarge, QAction* addCapture)
    : memory_(new MemoryTab(workspace)),
      wholeJob_(new WholeJobTab(workspace)),
      tabBar_(new QTabBar),
      pages_(new QStackedWidget) {
    setStyleName(*this, "panel");
    tabs_ = {makeProcessesTab(workspace),
             wholeJob_,
             memory_,
             makeHoldersTab(workspace),
             makeFindingsTab(workspace),
             makeCompareTab(workspace, addCapture),
             makeRanksTab(workspace),
             makeZoneTab(workspace),
             makeKernelTab(workspace),
             new AddressTab(workspace),
             makeAnomalyTab(workspace)};
    tabBar_->setDrawBase(false);
    tabBar_->setExpanding(false);

    QWidget* box = styledBox("tabs");
    QBoxLayout* top = row(box, {16, 0, 8, 0}, 4);
    top->addWidget(tabBar_, 1);
    for (Tab* tab : tabs_) {
        tab->onRenamed = [this] { rename(); };
        tabBar_->addTab({});
        pages_->addWidget(tab);
        if (!tab->corner()) continue;
        top->addWidget(tab->corner());
        if (tab != memory_) tab->corner()->hide();
    }
    QToolButton* button = actionButton(enlarge);
    button->setObjectName("compact");
    top->addWidget(button);
    QBoxLayout* layout = column(this);
    layout->addWidget(box);
    layout->addWidget(pages_, 1);

    showTab(*memory_);
    pages_->setCurrentWidget(memory_);
    connect(tabBar_, &QTabBar::currentChanged, this, &ListPanel::switchTo);
    connect(&workspace.document, &Document::captureChanged, this, &ListPanel::rename);
    connect(&workspace.peers, &Peers::membersChanged, this, &ListPanel::rename);
    connect(&workspace.selection, &Selection::questionChanged, this, [this, &workspace] {
        const server::BlockSet& question = workspace.selection.question();
        if (question == server::BlockSet{} || current().answers(question)) return;
        const bool isOfJob = &current() == tabs_.front() && wholeJob_->answers(question);
        showTab(isOfJob ? static_cast<Tab&>(*wholeJob_) : *memory_);
    });
    rename();
}

Tab& ListPanel::current() const { return *tabs_.at(pages_->currentIndex()); }

std::vector<Tab*> ListPanel::tabs() const {
    std::vector<Tab*> shown = tabs_;
    std::erase_if(shown, [](const Tab* tab) { return tab->name().isEmpty(); });
    return shown;
}

void ListPanel::showTab(const Tab& tab) { tabBar_->setCurrentIndex(pages_->indexOf(&tab)); }

void ListPanel::showTab(const QString& name) {
    for (const Tab* tab : tabs()) {
        if (tab->name().startsWith(name)) showTab(*tab);
    }
}

void ListPanel::takeOverFrom(const ListPanel& other) {
    Tab& same = *tabs_.at(other.pages_->currentIndex());
    same.takeOverFrom(other.current());
    if (!same.name().isEmpty()) showTab(same);
}

void ListPanel::resizeEvent(QResizeEvent*) { fitCorners(); }

void ListPanel::fitCorners() {
    const bool crowded = tabBar_->sizeHint().width() + kRoomBesideTabs > width();
    for (Tab* tab : tabs_) tab->setCrowded(crowded);
}

void ListPanel::switchTo(int index) {
    const bool focused = current().isAncestorOf(window()->focusWidget());
    pages_->setCurrentIndex(index);
    for (const Tab* tab : tabs_) {
        if (tab->corner()) tab->corner()->setVisible(tab == &current());
    }
    if (focused || current().focusProxy()) current().body()->setFocus();
}

void ListPanel::rename() {
    for (int index = 0; const Tab* tab : tabs_) {
        const QString name = tab->name();
        if (tabBar_->tabText(index) != name) tabBar_->setTabText(index, name);
        if (tabBar_->isTabVisible(index) == name.isEmpty())
            tabBar_->setTabVisible(index, !name.isEmpty());
        ++index;
    }
    fitCorners();
}

}  // namespace tidemark::viewer

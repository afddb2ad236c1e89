// The tabs under the timeline. Only those that the capture has something for are shown.
#pragma once

#include "viewer/tabs/tab.hpp"

class QStackedWidget;
class QTabBar;

namespace tidemark::viewer {

class MemoryTab;
class WholeJobTab;

class ListPanel : public QWidget {
public:
    ListPanel(Workspace& workspace, QAction* enlarge, QAction* addCapture);

    Tab& current() const;
    MemoryTab& memory() const { return *memory_; }
    WholeJobTab& wholeJob() const { return *wholeJob_; }
    // Those that are shown, from the left.
    std::vector<Tab*> tabs() const;
    void showTab(const Tab& tab);
    // The tab whose name starts so, if it is shown.
    void showTab(const QString& name);
    // Shows the tab that another capture's panel has in front, with its choices.
    void takeOverFrom(const ListPanel& other);

protected:
    void resizeEvent(QResizeEvent* event) override;

private:
    void fitCorners();
    void switchTo(int index);
    void rename();

    std::vector<Tab*> tabs_;
    MemoryTab* memory_;
    WholeJobTab* wholeJob_;
    QTabBar* tabBar_;
    QStackedWidget* pages_;
};

}  // namespace tidemark::viewer

// One tab of the panel under the timeline. To add one, derive from Tab or TableTab, and name it in
// list_panel.cpp.
#pragma once

#include "viewer/tabs/list_view.hpp"

class QBoxLayout;

namespace tidemark::viewer {

class Label;
class MenuButton;

// It comes with an answer, so that it never speaks of another than the one shown.
struct Caption {
    QString title;
    QString summary;
    QString whenEmpty;
    QString caveat;
    QString note;  // what the figures rest on; unlike the caveat, it is no warning
};

class Tab : public QWidget {
public:
    // Empty while the capture has nothing for it.
    virtual QString name() const = 0;
    // Whether it has something to say of the instant or range that was just selected.
    virtual bool answers(const server::BlockSet&) const { return false; }
    // Null while it shows no table.
    virtual RowTable* table() const { return nullptr; }
    // What takes the keys when the user goes to it.
    virtual QWidget* body() const { return table() ? table() : focusProxy(); }
    // Its controls at the end of the row of tabs.
    virtual QWidget* corner() const { return nullptr; }
    // Whether the row of tabs leaves those little room.
    virtual void setCrowded(bool) {}
    // Gets its like on the page of the capture that was shown before.
    virtual void takeOverFrom(const Tab&) {}
    // Escape. False if it has nothing of its own to undo.
    virtual bool stepBack() { return false; }

    const Caption& caption() const { return caption_; }
    // Each is null if it has none.
    MenuButton* titleButton() const { return titleMenu_; }
    MenuButton* groupingButton() const { return grouping_; }
    std::function<void()> onRenamed;

protected:
    explicit Tab(Workspace& shared);

    // Adds the row with the title and the summary. With `fill`, the title opens a menu.
    void addCaptionRow(const QString& purpose = {}, const std::function<void(QMenu&)>& fill = {});
    void addBeforeSummary(QWidget* control);
    void addAfterSummary(QWidget* control);
    void addAtEnd(QWidget* control);
    void addGroupingButton();
    void addBody(QWidget* body);
    void showCaption(Caption caption);
    void showFailure(const QString& cause);

    // Called only while the tab is in front.
    virtual void query(Urgency) {}
    void refresh(Urgency urgency);
    void showEvent(QShowEvent* event) override;
    void hideEvent(QHideEvent* event) override;

    Workspace& workspace;
    QueryRunner runner;

private:
    Caption caption_;
    QBoxLayout* captionRow_ = nullptr;
    QBoxLayout* afterSummary_ = nullptr;
    Label* title_ = nullptr;
    MenuButton* titleMenu_ = nullptr;
    MenuButton* grouping_ = nullptr;
    Label* summary_ = nullptr;
    Label* note_ = nullptr;
    Label* caveat_ = nullptr;
    QTimer slow_;
};

struct TableAnswer {
    ListRowsPtr rows;
    Caption caption;
};

class TableTab : public Tab {
public:
    RowTable* table() const override { return list; }

protected:
    using Finder = std::function<TableAnswer(const server::CapturePtr&, const std::stop_token&)>;

    TableTab(Workspace& shared, ListView* view) : Tab(shared), list(view) {}

    // `find` runs off the UI thread.
    void ask(Urgency urgency, const Finder& find);
    void present(TableAnswer answer, Urgency urgency);

    ListView* list;
};

Tab* makeProcessesTab(Workspace& workspace);
Tab* makeHoldersTab(Workspace& workspace);
Tab* makeFindingsTab(Workspace& workspace);
Tab* makeCompareTab(Workspace& workspace, QAction* addCapture);
Tab* makeRanksTab(Workspace& workspace);
Tab* makeZoneTab(Workspace& workspace);
Tab* makeKernelTab(Workspace& workspace);
Tab* makeAnomalyTab(Workspace& workspace);

}  // namespace tidemark::viewer

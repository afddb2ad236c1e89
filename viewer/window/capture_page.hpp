// Everything that shows one capture, and the commands that act on its views.
#pragma once

#include <QWidget>

#include "viewer/state/workspace.hpp"
#include "viewer/window/commands.hpp"

class QBoxLayout;
class QSplitter;

namespace tidemark::viewer {

class DetailsPane;
class FilterBox;
class ListPanel;
class TimelineView;
enum class Measure;

class CapturePage : public QWidget {
public:
    // `document` has a capture, and outlives the page.
    CapturePage(Document& document, const FileCommands& file);
    ~CapturePage() override;

    Workspace& workspace() { return workspace_; }
    TimelineView& timeline() const { return *timeline_; }
    ListPanel& lists() const { return *lists_; }
    DetailsPane& details() const { return *details_; }
    // Copying, pictures and the editor, for the menu.
    const QList<QAction*>& sharingCommands() const { return sharing_; }
    QAction* scanCommand() const { return scan_; }

    // Takes on the tab, the filter and the grouping of another capture's page.
    void takeOverFrom(const CapturePage& other);

private:
    QWidget* buildTimelinePanel();
    void addTimelineCommands(QBoxLayout& buttons, QMenu& menu);
    void addListCommands(FilterBox& filter);
    void addSharingCommands();
    void copyTable();
    void focusNextPane();
    void showMeasure(Measure measure, const server::BlockSet& question);
    void stepBack(FilterBox& filter);
    void toggleLargeLists();
    std::optional<server::TimeRange> selectedTime() const;

    Workspace workspace_;
    TimelineView* timeline_;
    ListPanel* lists_;
    DetailsPane* details_;
    QAction* scan_;
    QObject* gestures_ = nullptr;
    QSplitter* listSplit_ = nullptr;
    QList<QAction*> sharing_;
    QList<int> usualSizes_;  // while the lists are enlarged
};

}  // namespace tidemark::viewer

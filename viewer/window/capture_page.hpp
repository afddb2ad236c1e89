// Everything that shows one capture.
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

class CapturePage : public QWidget {
public:
    // `document` has a capture, and outlives the page.
    CapturePage(Document& document, const FileCommands& file);
    ~CapturePage() override;

    Workspace& workspace() { return workspace_; }
    TimelineView& timeline() const { return *timeline_; }
    ListPanel& lists() const { return *lists_; }
    DetailsPane& details() const { return *details_; }

    // Takes on the layout, the tab, the filter and the grouping of another capture's page.
    void takeOverFrom(const CapturePage& other);

private:
    QWidget* buildTimelinePanel();
    void addTimelineCommands(QBoxLayout& buttons, QMenu& menu);
    void addListCommands(FilterBox& filter);
    void stepBack(FilterBox& filter);
    void toggleLargeLists();
    std::optional<server::TimeRange> selectedTime() const;

    Workspace workspace_;
    TimelineView* timeline_;
    ListPanel* lists_;
    DetailsPane* details_;
    QSplitter* listSplit_ = nullptr;
    QList<int> usualSizes_;  // while the lists are enlarged
};

}  // namespace tidemark::viewer

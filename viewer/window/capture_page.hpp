// Everything that shows one capture.
#pragma once

#include <QWidget>

#include "viewer/state/workspace.hpp"
#include "viewer/window/commands.hpp"

class QBoxLayout;

namespace tidemark::viewer {

class DetailsPane;
class ListPanel;
class TimelineView;

class CapturePage : public QWidget {
public:
    // `document` has a capture.
    CapturePage(std::unique_ptr<Document> document, const FileCommands& file);
    ~CapturePage() override;

    Workspace& workspace() { return workspace_; }
    TimelineView& timeline() const { return *timeline_; }
    ListPanel& lists() const { return *lists_; }
    DetailsPane& details() const { return *details_; }

private:
    QWidget* buildTimelinePanel();
    void addTimelineCommands(QBoxLayout& buttons, QMenu& menu);
    void addListCommands();
    std::optional<server::TimeRange> selectedTime() const;

    std::unique_ptr<Document> document_;
    Workspace workspace_;
    TimelineView* timeline_;
    ListPanel* lists_;
    DetailsPane* details_;
};

}  // namespace tidemark::viewer

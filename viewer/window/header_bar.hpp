// The app's name, its headline figures, and the buttons that act on the whole capture.
#pragma once

#include <QWidget>

#include "viewer/tabs/subject.hpp"
#include "viewer/window/commands.hpp"

class QToolButton;

namespace tidemark::viewer {

class Figure;
class FilterBox;

class HeaderBar : public QWidget {
public:
    using ShowMeasure = std::function<void(Measure, const server::BlockSet&)>;
    // A list of the whole job, or with nothing its processes.
    using ShowOfJob = std::function<void(std::optional<server::JobQuestion::Kind>)>;

    HeaderBar(Workspace& workspace, const FileCommands& file, QAction* toggleDetails, QAction* scan,
              const ShowMeasure& show, const ShowOfJob& showOfJob);

    FilterBox& filter() const { return *filter_; }

protected:
    void resizeEvent(QResizeEvent* event) override;

private:
    void addLiveCommands();
    void addButton(QAction* action);
    void fillPeerMenu(QMenu& menu);
    void countLeaks();
    void refresh();
    void showJobFigures(const JobFacts& facts);
    void refreshCommands();

    Workspace& workspace_;
    Label* name_;
    Label* origin_;
    MenuButton* switcher_;
    Figure* peak_;
    Figure* live_;
    Figure* allocations_;
    FilterBox* filter_;
    std::vector<QToolButton*> buttons_;
    QToolButton* scan_;
    QAction* pause_ = nullptr;
    QAction* disconnect_ = nullptr;
    QAction* reconnect_ = nullptr;
    std::optional<std::uint64_t> leakedBytes_;
    QueryRunner runner_;
};

}  // namespace tidemark::viewer

// The app's name, its headline figures, and the buttons that act on the whole capture.
#pragma once

#include <QWidget>

#include "viewer/state/workspace.hpp"
#include "viewer/window/commands.hpp"

namespace tidemark::viewer {

class Figure;
class Label;

class HeaderBar : public QWidget {
public:
    HeaderBar(Workspace& workspace, const FileCommands& file, QAction* toggleDetails,
              const std::function<void(std::size_t)>& showList);

private:
    void addLiveCommands();
    void refresh();

    Workspace& workspace_;
    Label* name_;
    Label* origin_;
    Figure* peak_;
    Figure* live_;
    Figure* allocations_;
    QAction* pause_ = nullptr;
    QAction* disconnect_ = nullptr;
    QAction* reconnect_ = nullptr;
};

}  // namespace tidemark::viewer

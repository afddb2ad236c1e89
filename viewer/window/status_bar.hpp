// The connection, the event rate, and all that makes the figures less than whole.
#pragma once

#include <QWidget>

#include "viewer/state/workspace.hpp"

class QAction;
class QToolButton;

namespace tidemark::viewer {

class Label;

class StatusBar : public QWidget {
public:
    StatusBar(Workspace& workspace, QAction* shortcuts);

private:
    void refresh();
    QStringList gaps() const;
    QStringList warnings() const;

    Workspace& workspace_;
    Label* state_;
    Label* detail_;
    Label* unsaved_;
    QToolButton* gaps_;
    QToolButton* warnings_;
};

}  // namespace tidemark::viewer

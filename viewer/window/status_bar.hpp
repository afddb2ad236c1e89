// The connection, the event rate, and all that makes the figures less than whole.
#pragma once

#include <QWidget>

#include "server/analysis/caveats.hpp"
#include "viewer/state/query_runner.hpp"
#include "viewer/state/workspace.hpp"

class QAction;
class QToolButton;

namespace tidemark::viewer {

class Label;
class MenuButton;

class StatusBar : public QWidget {
public:
    StatusBar(Workspace& workspace, QAction* shortcuts);

    // Gets the warnings that bear on the figures, whenever they may have changed.
    std::function<void(const QStringList&)> onWarnings;

    void showWarnings();

private:
    void refresh();
    void refreshState();
    void findCaveats();
    QStringList caveats(bool warning) const;
    QStringList gaps() const;
    void showGaps();
    // Those that bear on the figures: a query that failed, the first damage, and the caveats.
    QStringList harms() const;
    QStringList warnings() const;

    Workspace& workspace_;
    Label* state_;
    Label* detail_;
    Label* unsaved_;
    MenuButton* spool_;
    QToolButton* gaps_;
    QToolButton* warnings_;
    QToolButton* notes_;
    std::vector<server::Caveat> caveats_;
    QueryRunner runner_;
};

}  // namespace tidemark::viewer

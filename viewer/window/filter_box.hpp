// Sets the one filter: its text in a box, and the rest in a menu.
#pragma once

#include <QLineEdit>

#include "viewer/state/workspace.hpp"

namespace tidemark::viewer {

class FilterBox : public QLineEdit {
public:
    explicit FilterBox(Workspace& workspace);

protected:
    void keyPressEvent(QKeyEvent* event) override;

private:
    void showMenu();
    void fillMenu(QMenu& menu);
    void addPools(QMenu& menu);
    void setThread(server::ThreadIndex thread);
    void askSizes();
    void change(const std::function<void(server::Filter&)>& edit);

    Workspace& workspace_;
    QMenu* menu_;
};

}  // namespace tidemark::viewer

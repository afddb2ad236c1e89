// Sets the one filter: its text in a box, and the rest in a menu.
#pragma once

#include <QLineEdit>

#include "viewer/state/workspace.hpp"

namespace tidemark::viewer {

class FilterBox : public QLineEdit {
public:
    explicit FilterBox(Workspace& workspace);

private:
    void fillMenu(QMenu& menu);
    void addPools(QMenu& menu);
    void addThreads(QMenu& menu);
    void askSizes();
    void change(const std::function<void(server::Filter&)>& edit);

    Workspace& workspace_;
};

}  // namespace tidemark::viewer

// What can be done with a capture, for its buttons, menus and keys to share.
#pragma once

#include <QAction>
#include <functional>

namespace tidemark::viewer {

// Those that the main window carries out.
struct FileCommands {
    QAction* start = nullptr;
    QAction* open = nullptr;
    QAction* add = nullptr;
    QAction* save = nullptr;
    QAction* shortcuts = nullptr;
    QAction* quit = nullptr;
    QMenu* menu = nullptr;
};

// Works while `owner` is shown. The tooltip names the first key.
QAction* addCommand(QWidget& owner, const QString& text, const QList<QKeySequence>& keys,
                    const std::function<void()>& run, const QIcon& icon = {});

}  // namespace tidemark::viewer

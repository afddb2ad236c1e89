#include "viewer/window/commands.hpp"

#include <QWidget>

namespace tidemark::viewer {

QAction* addCommand(QWidget& owner, const QString& text, const QList<QKeySequence>& keys,
                    const std::function<void()>& run, const QIcon& icon) {
    QAction* action = owner.addAction(icon, text);
    action->setShortcuts(keys);
    if (!keys.empty()) {
        action->setToolTip(QString("%1 (%2)").arg(action->iconText(), keys.front().toString()));
    }
    QObject::connect(action, &QAction::triggered, &owner, run);
    return action;
}

}  // namespace tidemark::viewer

#include "viewer/window/entry_button.hpp"

#include <QKeyEvent>
#include <QPainter>

#include "viewer/widgets/controls.hpp"
#include "viewer/wording/text.hpp"

namespace tidemark::viewer {

EntryButton::EntryButton(Icon icon, const QString& title, const QString& detail, QString aside)
    : icon_(icon), title_(title), detail_(detail), aside_(std::move(aside)) {
    setFixedHeight(52);
    setAttribute(Qt::WA_Hover);
    setCursor(Qt::PointingHandCursor);
    setFocusPolicy(Qt::TabFocus);
    setAccessibleName(title);
    setToolTip(plainTooltip(detail));
}

void EntryButton::paintEvent(QPaintEvent*) {
    QPainter painter(this);
    paintHover(painter, *this, 8);
    const QColor color = icon_ == Icon::Pulse     ? colors().live
                         : icon_ == Icon::Warning ? colors().warning
                                                  : colors().accent;
    paintRounded(painter, {10, 10, 32, 32}, 8, faded(color, 0.14));
    paintIcon(painter, icon_, {18, 18, 16, 16}, color);
    const QRectF line(54, 8, width() - 66, 18);
    const double taken =
        paintText(painter, line, aside_, Type::Small, colors().muted, Qt::AlignRight);
    paintText(painter, line.adjusted(0, 0, -taken - 12, 0), title_, Type::Strong, colors().text);
    paintText(painter, line.translated(0, 18), detail_, Type::Small, colors().faint);
}

void EntryButton::keyPressEvent(QKeyEvent* event) {
    if (event->key() == Qt::Key_Return || event->key() == Qt::Key_Enter) {
        click();
    } else {
        QAbstractButton::keyPressEvent(event);
    }
}

}  // namespace tidemark::viewer

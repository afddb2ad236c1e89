#include "viewer/widgets/tip.hpp"

#include <QPainter>
#include <algorithm>
#include <cmath>

#include "viewer/widgets/controls.hpp"

namespace tidemark::viewer {

void paintSwatch(QPainter& painter, const QRectF& line, const QColor& color, bool dashed) {
    const QRectF box(line.left(), std::round(line.center().y()) - 4, 8, 8);
    if (!dashed) return paintRounded(painter, box, 2, color);
    for (const double x : {-1, 5})
        painter.fillRect(QRectF(box.left() + x, box.top() + 3, 4, 2), color);
}

void paintTip(QPainter& painter, const QRectF& bounds, QPointF pointer, const Tip& tip) {
    constexpr double kPadding = 10;
    constexpr double kLine = 18;
    constexpr double kReach = 14;
    double nameWidth = 0;
    double valueWidth = 0;
    const bool keyed = std::ranges::any_of(tip.facts, &QColor::isValid, &Tip::Line::swatch);
    const double indent = keyed ? kSwatchWidth : 0;
    for (const auto& [name, value, swatch] : tip.facts) {
        nameWidth =
            std::max(nameWidth, indent + std::min(textWidth(name, Type::Small), 280.0) + 12);
        valueWidth = std::max(valueWidth, textWidth(value, Type::Small));
    }
    const double width =
        std::min(std::max({textWidth(tip.title, Type::Strong), nameWidth + valueWidth,
                           std::min(textWidth(tip.note, Type::Caption), 280.0)}),
                 420.0);
    const double noteHeight =
        tip.note.isEmpty() ? 0
                           : QFontMetricsF(fontOf(Type::Caption))
                                     .boundingRect({0, 0, width, 0}, Qt::TextWordWrap, tip.note)
                                     .height() +
                                 4;
    const double height = kLine * static_cast<double>(tip.facts.size() + 1) + noteHeight;

    QRectF card(pointer + QPointF(kReach, kReach), QSizeF(width + 2 * kPadding, height + 16));
    if (card.right() > bounds.right()) card.moveRight(pointer.x() - kReach);
    if (card.bottom() > bounds.bottom()) card.moveBottom(pointer.y() - kReach);
    card.moveTo(std::round(std::max(card.left(), 0.0)), std::round(std::max(card.top(), 0.0)));
    paintRounded(painter, card.adjusted(-1, 1, 1, 3), 8, QColor(0, 0, 0, colors().dark ? 70 : 16));
    paintRounded(painter, card, 7, colors().dark ? colors().raised : colors().surface,
                 colors().border);

    QRectF line(card.left() + kPadding, card.top() + 7, width, kLine);
    paintText(painter, line, tip.title, Type::Strong, colors().text);
    line.translate(0, 2);
    for (const auto& [name, value, swatch] : tip.facts) {
        line.translate(0, kLine);
        if (swatch.isValid()) paintSwatch(painter, line, swatch, false);
        paintText(painter, line.adjusted(indent, 0, nameWidth - width - 10, 0), name, Type::Small,
                  colors().muted);
        paintText(painter, line.adjusted(nameWidth, 0, 0, 0), value, Type::Small, colors().text);
    }
    painter.setFont(fontOf(Type::Caption));
    painter.setPen(colors().faint);
    painter.drawText(QRectF(line.left(), line.bottom() + 3, width, noteHeight), Qt::TextWordWrap,
                     tip.note);
}

}  // namespace tidemark::viewer

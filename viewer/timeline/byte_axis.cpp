#include "viewer/timeline/byte_axis.hpp"

#include <QPainter>
#include <cmath>

#include "viewer/widgets/controls.hpp"
#include "viewer/wording/text.hpp"

namespace tidemark::viewer {
namespace {

constexpr double kHeadroom = 26;
constexpr double kLeastGridSpacing = 20;
constexpr double kMostGridLines = 5;

// Powers of two, which are round in binary units.
std::vector<double> gridValues(const ValueScale& values) {
    if (values.high <= 1) return {};
    const double least = values.high * std::max(kLeastGridSpacing / (values.bottom - values.top),
                                                1 / kMostGridLines);
    const double step = std::exp2(std::ceil(std::log2(std::max(least, 1.0))));
    std::vector<double> lines;
    for (int i = 1; i * step <= values.high; ++i) lines.push_back(i * step);
    return lines;
}

}  // namespace

std::uint64_t wholeBytes(double value) {
    return value > 0 ? static_cast<std::uint64_t>(std::min(std::round(value), 0x1p63)) : 0;
}

ValueScale byteScale(const Plot& plot, double highest) {
    return {0, std::max(highest, 1.0), plot.area.top() + kHeadroom, plot.area.bottom()};
}

void paintByteGrid(QPainter& painter, const Plot& plot, const ValueScale& values) {
    for (const double value : gridValues(values)) {
        painter.fillRect(
            QRectF(plot.area.left(), std::round(values.yOf(value)), plot.area.width(), 1),
            colors().grid);
    }
}

void paintByteLabels(QPainter& painter, const Plot& plot, const ValueScale& values) {
    for (const double value : gridValues(values)) {
        const QString text = bytesText(wholeBytes(value)).remove(".00").replace(".0 ", " ");
        const QRectF box(plot.area.left() + 3, values.yOf(value) - 7,
                         textWidth(text, Type::Caption) + 6, 15);
        paintRounded(painter, box, 3, faded(colors().surface, 0.8));
        paintText(painter, box, text, Type::Caption, colors().faint, Qt::AlignHCenter);
    }
}

Badge::Badge(const Plot& plot, server::Time time, double y, QString words)
    : text(std::move(words)), point(plot.scale.xOf(time), std::round(y)) {
    if (!plot.scale.range.contains(time)) return;
    const double width = textWidth(text, Type::Caption) + 16;
    const double left = std::min(point.x() - width / 2, plot.area.right() - width - 2);
    box = {std::round(std::max(left, plot.area.left() + 2)), point.y() - 23, width, 18};
}

void Badge::paint(QPainter& painter, const QColor& fill) const {
    if (box.isEmpty()) return;
    const bool filled = fill.isValid();
    paintRounded(painter, {point - QPointF(4, 4), QSizeF(8, 8)}, 4, filled ? fill : colors().text,
                 colors().surface);
    paintRounded(painter, box, 9, filled ? fill : colors().raised, filled ? fill : colors().border);
    paintText(painter, box, text, Type::Caption, filled ? colors().onAccent : colors().text,
              Qt::AlignHCenter);
}

}  // namespace tidemark::viewer

// What graphs of bytes have in common: the scale, its grid, and badges on points.
#pragma once

#include "viewer/timeline/curve_painter.hpp"

namespace tidemark::viewer {

std::uint64_t wholeBytes(double value);

// From 0, with room at the top for a badge.
ValueScale byteScale(const Plot& plot, double highest);
// The lines go under the curves, and their labels over them.
void paintByteGrid(QPainter& painter, const Plot& plot, const ValueScale& values);
void paintByteLabels(QPainter& painter, const Plot& plot, const ValueScale& values);

// A dot on a curve, with a text above it.
struct Badge {
    Badge() = default;
    // It stays empty if the time is out of view.
    Badge(const Plot& plot, server::Time time, double y, QString words);

    // In `fill`, if that is a colour.
    void paint(QPainter& painter, const QColor& fill = {}) const;

    QString text;
    QPointF point;
    QRectF box;
};

}  // namespace tidemark::viewer

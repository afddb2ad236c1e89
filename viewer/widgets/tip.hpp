// The card that the timeline and the address map draw beside the pointer, to say what is under it.
#pragma once

#include <QColor>
#include <QRectF>
#include <QString>
#include <vector>

class QPainter;

namespace tidemark::viewer {

struct Tip {
    struct Line {
        QString name;
        QString value;
        QColor swatch;
    };

    QString title;
    std::vector<Line> facts;
    QString note;
};

void paintTip(QPainter& painter, const QRectF& bounds, QPointF pointer, const Tip& tip);

// A swatch is the mark of colour at the start of a line, in a tip or in a legend.
inline constexpr double kSwatchWidth = 14;
void paintSwatch(QPainter& painter, const QRectF& line, const QColor& color, bool dashed);

}  // namespace tidemark::viewer

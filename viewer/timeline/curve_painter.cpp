#include "viewer/timeline/curve_painter.hpp"

#include <QPainter>
#include <cmath>

#include "viewer/widgets/theme.hpp"

namespace tidemark::viewer {
namespace {

// A stretch of known columns.
struct Run {
    QPolygonF highs;
    QPolygonF lows;
};

// Level stretches need only their two ends.
void extend(QPolygonF& line, QPointF point) {
    const qsizetype count = line.size();
    if (count >= 2 && line[count - 1].y() == point.y() && line[count - 2].y() == point.y()) {
        line.last() = point;
    } else {
        line.append(point);
    }
}

std::vector<Run> runsOf(const TimeScale& time, const ValueScale& values,
                        const server::Viewport& view, const server::Curve& curve) {
    std::vector<Run> runs;
    for (std::size_t i = 0; i < curve.size(); ++i) {
        if (!curve[i].known) continue;
        const auto addPoint = [&](double part) {
            const double x = time.xOfColumn(view, static_cast<double>(i) + part);
            extend(runs.back().highs, {x, values.yOf(curve[i].max)});
            extend(runs.back().lows, {x, values.yOf(curve[i].min)});
        };
        if (i == 0 || !curve[i - 1].known) {
            runs.emplace_back();
            addPoint(0);
        }
        addPoint(0.5);
        if (i + 1 == curve.size() || !curve[i + 1].known) addPoint(1);
    }
    return runs;
}

void fillUnder(QPainter& painter, QPolygonF line, double bottom, const QColor& color) {
    line << QPointF(line.last().x(), bottom) << QPointF(line.first().x(), bottom);
    painter.setBrush(color);
    painter.drawPolygon(line);
}

void fill(QPainter& painter, const Run& run, double bottom, const CurveLook& look) {
    painter.setPen(Qt::NoPen);
    if (look.hidesWhatIsUnder) fillUnder(painter, run.highs, bottom, colors().surface);
    fillUnder(painter, run.highs, bottom, faded(look.color, look.fillOpacity));
    if (run.highs == run.lows) return;
    QPolygonF band = run.highs;
    std::copy(run.lows.rbegin(), run.lows.rend(), std::back_inserter(band));
    painter.setBrush(faded(look.color, 0.25));
    painter.drawPolygon(band);
}

// Qt strokes hairlines many times faster than wider ones, so a line is a few of them.
void stroke(QPainter& painter, const QPolygonF& line, const CurveLook& look) {
    const double ratio = painter.device()->devicePixelRatio();
    painter.setRenderHint(QPainter::Antialiasing);
    QPen pen(look.color, 0);
    if (look.dashed) pen.setDashPattern({4 * ratio, 3 * ratio});
    painter.setPen(pen);
    painter.drawPolyline(line);
    for (int pass = 1; pass <= qRound(ratio); ++pass) {
        const double shift = 0.5 * pass / ratio;
        painter.drawPolyline(line.translated(pass % 2 == 0 ? shift : 0, shift));
    }
}

}  // namespace

double ValueScale::yOf(double value) const {
    const double share = (value - low) / (high - low);
    return std::isnan(share) ? bottom : bottom - std::clamp(share, 0.0, 1.0) * (bottom - top);
}

void paintCurve(QPainter& painter, const TimeScale& time, const ValueScale& values,
                const server::Viewport& view, const server::Curve& curve, const CurveLook& look) {
    for (const Run& run : runsOf(time, values, view, curve)) {
        painter.save();
        if (look.fillOpacity > 0) fill(painter, run, values.bottom, look);
        stroke(painter, run.highs, look);
        painter.restore();
    }
}

std::optional<std::pair<double, double>> boundsOf(const server::Curve& curve) {
    std::optional<std::pair<double, double>> bounds;
    for (const server::CurveColumn& column : curve) {
        for (const double value : {column.min, column.max}) {
            if (!column.known || !std::isfinite(value)) continue;
            const auto [low, high] = bounds.value_or(std::pair(value, value));
            bounds = {std::min(low, value), std::max(high, value)};
        }
    }
    return bounds;
}

double highestOf(const server::Curve& curve) {
    const auto bounds = boundsOf(curve);
    return bounds ? std::max(bounds->second, 0.0) : 0;
}

const server::CurveColumn* columnAt(const TimeScale& time, const server::Viewport& view,
                                    const server::Curve& curve, double x) {
    const std::optional<std::size_t> column = time.columnAt(view, x);
    return column && *column < curve.size() && curve[*column].known ? &curve[*column] : nullptr;
}

}  // namespace tidemark::viewer

// Draws curves, for the tracks and the minimap.
#pragma once

#include "server/query/curves.hpp"
#include "viewer/timeline/track.hpp"

namespace tidemark::viewer {

struct ValueScale {
    double low = 0;
    double high = 1;
    double top = 0;
    double bottom = 1;

    double yOf(double value) const;
    double valueAt(double y) const { return low + (bottom - y) / (bottom - top) * (high - low); }
};

struct CurveLook {
    QColor color;
    double fillOpacity = 0.2;       // 0 leaves a line alone
    bool hidesWhatIsUnder = false;  // or two tints would mix to mud
    bool dashed = false;
};

// The line follows each column's maximum, and a band reaches down to its minimum.
void paintCurve(QPainter& painter, const TimeScale& time, const ValueScale& values,
                const server::Viewport& view, const server::Curve& curve, const CurveLook& look);

// The least and the greatest finite value; nothing if the curve has none.
std::optional<std::pair<double, double>> boundsOf(const server::Curve& curve);
// The greatest, and at least 0.
double highestOf(const server::Curve& curve);
// Null where it is not known.
const server::CurveColumn* columnAt(const TimeScale& time, const server::Viewport& view,
                                    const server::Curve& curve, double x);

}  // namespace tidemark::viewer

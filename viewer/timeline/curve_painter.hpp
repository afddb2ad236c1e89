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
};

struct CurveLook {
    QColor color;
    double fillOpacity = 0.2;
    bool hidesWhatIsUnder = false;  // or two tints would mix to mud
};

// The line follows each column's maximum, and a band reaches down to its minimum.
void paintCurve(QPainter& painter, const TimeScale& time, const ValueScale& values,
                const server::Viewport& view, const server::Curve& curve, const CurveLook& look);

// The least and the greatest finite value; nothing if the curve has none.
std::optional<std::pair<double, double>> boundsOf(const server::Curve& curve);
// Null where it is not known.
const server::CurveColumn* columnAt(const TimeScale& time, const server::Viewport& view,
                                    const server::Curve& curve, double x);

}  // namespace tidemark::viewer

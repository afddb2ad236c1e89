// What the timeline draws around and across its tracks. In each, `plot` is that of all the tracks
// together, and the ruler lies just above it.
#pragma once

#include "viewer/timeline/track.hpp"

namespace tidemark::viewer {

inline constexpr int kGutterWidth = 168;
inline constexpr int kRulerHeight = 24;

void paintGrid(QPainter& painter, const Plot& plot);
// Leaves out the ticks and times that `badges` would cut.
void paintRuler(QPainter& painter, const Plot& plot, const std::vector<QRectF>& badges);
void paintTrackHeader(QPainter& painter, const QRect& box, const Track& track, bool hovered);

void paintGaps(QPainter& painter, const Plot& plot, const std::vector<server::Gap>& gaps);
std::optional<Tip> gapTipAt(double x, const Plot& plot, const std::vector<server::Gap>& gaps);

// A selected range or instant, and the pointer's. Each returns where its badge lies in the ruler.
QRectF paintSelectedTime(QPainter& painter, const Plot& plot, server::TimeRange range);
QRectF paintHoverLine(QPainter& painter, const Plot& plot, double x);
void paintTip(QPainter& painter, const QRectF& bounds, QPointF pointer, const Tip& tip);

}  // namespace tidemark::viewer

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
void paintTrackHeader(QPainter& painter, const QRect& box, Track& track, bool hovered);
// In place of the plot of a group or a collapsed track.
void paintSummary(QPainter& painter, const QRectF& area, const Track& track, bool hovered);
// The line of a header's legend that lies `y` below its top.
std::optional<Legend> legendAt(Track& track, double y, double height);

// Across the part of one track that is still loading; `plot` is that track's.
void paintUnread(QPainter& painter, const Plot& plot, const server::Gap& unread);
void paintGaps(QPainter& painter, const Plot& plot, std::span<const server::Gap> gaps);
std::optional<Tip> gapTipAt(double x, const Plot& plot, std::span<const server::Gap> gaps);

void paintFailures(QPainter& painter, const Plot& plot,
                   const std::vector<server::Failure>& failures);
// When the picked kernel ran, or what the picked finding is about.
void paintPickedTime(QPainter& painter, const Plot& plot, server::TimeRange range);

// Under the tracks, where it crosses none of their words.
void paintSelectedEdges(QPainter& painter, const Plot& plot, server::TimeRange range);
// A selected range or instant, and the pointer's. Each returns where its badge lies in the ruler.
QRectF paintSelectedTime(QPainter& painter, const Plot& plot, server::TimeRange range);
QRectF paintHoverLine(QPainter& painter, const Plot& plot, double x);

}  // namespace tidemark::viewer

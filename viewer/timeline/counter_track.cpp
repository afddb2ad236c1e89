#include "viewer/timeline/counter_track.hpp"

#include <QLocale>

#include "viewer/widgets/theme.hpp"
#include "viewer/wording/text.hpp"

namespace tidemark::viewer {
namespace {

QString valueText(double value, int digits) {
    const bool whole = std::abs(value) < 1e15 && value == std::trunc(value);
    return QLocale(QLocale::English).toString(value, whole ? 'f' : 'g', whole ? 0 : digits);
}

}  // namespace

CounterTrack::CounterTrack(const TrackContext& context, std::size_t index)
    : Track(context), index_(index), runner_(document()) {}

void CounterTrack::setName(const std::string& name) { name_ = displayText(name); }

std::vector<Legend> CounterTrack::legend() {
    const auto bounds = boundsOf(curve_.value);
    if (!bounds) return {};
    return {{valueText(bounds->first, 4) + " to " + valueText(bounds->second, 4)}};
}

void CounterTrack::query(const TrackRequest& request, Urgency urgency) {
    fetch(runner_, urgency, request.view, curve_,
          [index = index_](const server::Capture& capture, const server::Viewport& view,
                           const std::stop_token& stop) {
              return server::counterCurve(capture, index, view, stop);
          });
}

void CounterTrack::paint(QPainter& painter, const Plot& plot) const {
    const auto bounds = boundsOf(curve_.value);
    if (!bounds) return;
    const ValueScale values{std::min(bounds->first, 0.0), std::max(bounds->second, 0.0),
                            plot.area.top() + 8, plot.area.bottom() - 2};
    paintCurve(painter, plot.scale, values, curve_.view, curve_.value, {colors().live, 0.12});
}

std::optional<Tip> CounterTrack::tipAt(QPointF point, const Plot& plot) const {
    const server::CurveColumn* column = columnAt(plot.scale, curve_.view, curve_.value, point.x());
    if (!column) return std::nullopt;
    Tip tip{name_, {{"Value", valueText(column->last, 12)}}};
    if (column->min < column->max) {
        tip.facts.push_back(
            {"In this pixel", valueText(column->min, 6) + " to " + valueText(column->max, 6)});
    }
    return tip;
}

}  // namespace tidemark::viewer

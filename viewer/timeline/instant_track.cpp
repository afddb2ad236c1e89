#include "viewer/timeline/instant_track.hpp"

#include <QPainter>

#include "viewer/widgets/controls.hpp"
#include "viewer/widgets/text.hpp"

namespace tidemark::viewer {
namespace {

constexpr double kMarkRadius = 4;
constexpr double kLeastLabelWidth = 60;

}  // namespace

InstantTrack::InstantTrack(const TrackContext& context, Kind kind)
    : Track(context), kind_(kind), runner_(document()) {}

void InstantTrack::query(const TrackRequest& request, Urgency urgency) {
    fetch(runner_, urgency, request.view, instants_,
          kind_ == Kind::Steps ? &server::findSteps : &server::findMarks);
}

void InstantTrack::paint(QPainter& painter, const Plot& plot) const {
    if (kind_ == Kind::Steps) {
        paintSteps(painter, plot);
    } else {
        paintMarks(painter, plot);
    }
}

void InstantTrack::paintSteps(QPainter& painter, const Plot& plot) const {
    if (instants_.value.empty()) return;
    const double numberWidth =
        textWidth(countText(instants_.value.back().stepNumber), Type::Caption) + 10;
    double left = plot.area.left();
    for (const server::Instant& step : instants_.value) {
        const double x = plot.scale.xOf(step.time);
        painter.fillRect(QRectF(x, plot.area.top() + 7, 1, plot.area.height() - 14),
                         faded(colors().faint, 0.7));
        if (step.count == 1 && x - left > numberWidth) {
            paintText(painter, {left, plot.area.top(), x - left, plot.area.height()},
                      countText(step.stepNumber), Type::Caption, colors().muted, Qt::AlignHCenter);
        }
        left = std::max(x, plot.area.left());
    }
}

void InstantTrack::paintMarks(QPainter& painter, const Plot& plot) const {
    const std::vector<server::Instant>& marks = instants_.value;
    const double y = plot.area.center().y();
    painter.setRenderHint(QPainter::Antialiasing);
    for (std::size_t i = 0; i < marks.size(); ++i) {
        const double x = plot.scale.xOf(marks[i].time);
        painter.setPen(Qt::NoPen);
        painter.setBrush(colors().reserved);
        painter.drawPolygon(QPolygonF{{x - kMarkRadius, y},
                                      {x, y - kMarkRadius},
                                      {x + kMarkRadius, y},
                                      {x, y + kMarkRadius}});
        const double next =
            i + 1 < marks.size() ? plot.scale.xOf(marks[i + 1].time) : plot.area.right();
        const QRectF box(x + 8, plot.area.top(), next - x - 16, plot.area.height());
        if (box.width() < kLeastLabelWidth) continue;
        const QString more = marks[i].count > 1 ? " +" + countText(marks[i].count - 1) : "";
        paintText(painter, box, displayText(marks[i].text) + more, Type::Caption, colors().muted);
    }
}

const server::Instant* InstantTrack::instantAt(QPointF point, const Plot& plot) const {
    const double reach = kind_ == Kind::Marks ? kMarkRadius + 2 : 0;
    const auto found = std::ranges::lower_bound(
        instants_.value, plot.scale.timeAt(point.x() - reach), {}, &server::Instant::time);
    if (found == instants_.value.end()) return nullptr;
    const bool near = kind_ == Kind::Steps || plot.scale.xOf(found->time) <= point.x() + reach;
    return near ? &*found : nullptr;
}

std::optional<server::TimeRange> InstantTrack::rangeOfStep(const server::Instant& step) const {
    if (kind_ != Kind::Steps || step.count > 1 || &step == instants_.value.data()) return {};
    const server::Instant& before = *(&step - 1);
    if (before.count > 1 || before.stepNumber + 1 != step.stepNumber) return {};
    return server::TimeRange{before.time, step.time};
}

std::optional<Tip> InstantTrack::tipAt(QPointF point, const Plot& plot) const {
    const server::Instant* instant = instantAt(point, plot);
    if (!instant) return std::nullopt;
    const bool step = kind_ == Kind::Steps;
    Tip tip{step ? "Step " + countText(instant->stepNumber) : displayText(instant->text),
            {{step ? "Ends at" : "At", instantText(instant->time, 1000)}}};
    if (const auto range = rangeOfStep(*instant)) {
        tip.facts.emplace_back("Duration", durationText(range->length()));
    }
    if (instant->count > 1) {
        tip.note =
            QString("And %1 more. Zoom in to see each one.").arg(countText(instant->count - 1));
    }
    return tip;
}

std::optional<server::BlockSet> InstantTrack::questionAt(QPointF point, const Plot& plot) const {
    using SetKind = server::BlockSet::Kind;
    const server::Instant* instant = instantAt(point, plot);
    if (!instant) return std::nullopt;
    if (const auto range = rangeOfStep(*instant)) {
        return server::BlockSet{SetKind::LeakedInRange, *range};
    }
    return server::BlockSet{SetKind::LiveAtTime, {instant->time, instant->time}};
}

}  // namespace tidemark::viewer

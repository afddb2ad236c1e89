#include "viewer/timeline/instant_track.hpp"

#include <QPainter>

#include "viewer/widgets/controls.hpp"
#include "viewer/wording/text.hpp"

namespace tidemark::viewer {
namespace {

constexpr double kMarkRadius = 4;
constexpr double kLeastLabelWidth = 60;

QPolygonF shapeOf(InstantTrack::Kind kind) {
    if (kind == InstantTrack::Kind::Failures) return {{{-6, -5}, {6, -5}, {0, 6}}};
    return {{{-kMarkRadius, 0}, {0, -kMarkRadius}, {kMarkRadius, 0}, {0, kMarkRadius}}};
}

}  // namespace

InstantTrack::InstantTrack(const TrackContext& context, Kind kind)
    : Track(context), kind_(kind), runner_(document()) {}

QString InstantTrack::title() const {
    return kind_ == Kind::Steps ? "Steps" : kind_ == Kind::Marks ? "Marks" : "Out of memory";
}

void InstantTrack::query(const TrackRequest& request, Urgency urgency) {
    fetch(runner_, urgency, request.view, instants_,
          kind_ == Kind::Steps   ? &server::findSteps
          : kind_ == Kind::Marks ? &server::findMarks
                                 : &server::findFailures);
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
        left = std::max(left, plot.scale.xOf(knownFrom(step)));
        painter.fillRect(QRectF(x, plot.area.top() + 7, 1, plot.area.height() - 14),
                         faded(colors().faint, 0.7));
        if (step.count == 1 && x - left > numberWidth) {
            paintText(painter, {left, plot.area.top(), x - left, plot.area.height()},
                      countText(step.stepNumber), Type::Caption, colors().muted, Qt::AlignHCenter);
        }
        left = std::max(x, plot.area.left());
    }
}

QString InstantTrack::labelOf(const server::Instant& instant) const {
    const QString text = displayText(instant.text);
    if (instant.count > 1) return text + " +" + countText(instant.count - 1);
    return kind_ == Kind::Failures ? bytesText(instant.bytes) + " in " + text : text;
}

void InstantTrack::paintMarks(QPainter& painter, const Plot& plot) const {
    const std::vector<server::Instant>& marks = instants_.value;
    const bool failures = kind_ == Kind::Failures;
    const QPolygonF shape = shapeOf(kind_);
    double taken = plot.area.left();
    painter.setRenderHint(QPainter::Antialiasing);
    for (std::size_t i = 0; i < marks.size(); ++i) {
        const double x = plot.scale.xOf(marks[i].time);
        painter.setPen(Qt::NoPen);
        painter.setBrush(failures ? colors().danger : colors().reserved);
        painter.drawPolygon(shape.translated(x, plot.area.center().y()));
        const bool last = i + 1 == marks.size();
        const double next = last ? plot.area.right() : plot.scale.xOf(marks[i + 1].time);
        const QRectF before(taken, plot.area.top(), x - taken - 10, plot.area.height());
        const QRectF after(x + 9, plot.area.top(), next - x - 17, plot.area.height());
        // A failure is often the last thing that a program does.
        const bool flips = failures && last && before.width() > after.width();
        const QRectF box = flips ? before : after;
        taken = x + 17;
        if (box.width() < kLeastLabelWidth) continue;
        taken += paintText(painter, box, labelOf(marks[i]), Type::Caption,
                           failures ? colors().danger : colors().muted,
                           flips ? Qt::AlignRight : Qt::AlignLeft);
    }
}

const server::Instant* InstantTrack::instantAt(QPointF point, const Plot& plot) const {
    const double reach = kind_ == Kind::Steps ? 0 : kMarkRadius + 3;
    const auto found = std::ranges::lower_bound(
        instants_.value, plot.scale.timeAt(point.x() - reach), {}, &server::Instant::time);
    if (found == instants_.value.end()) return nullptr;
    const bool near = kind_ == Kind::Steps ? plot.scale.timeAt(point.x()) >= knownFrom(*found)
                                           : plot.scale.xOf(found->time) <= point.x() + reach;
    return near ? &*found : nullptr;
}

std::optional<server::TimeRange> InstantTrack::rangeOfStep(const server::Instant& step) const {
    if (kind_ != Kind::Steps || step.count > 1 || &step == instants_.value.data()) return {};
    const server::Instant& before = *(&step - 1);
    if (before.count > 1 || before.stepNumber + 1 != step.stepNumber) return {};
    return server::TimeRange{before.time, step.time};
}

server::Time InstantTrack::knownFrom(const server::Instant& step) const {
    if (const auto range = rangeOfStep(step)) return range->begin;
    server::Time from = 0;
    for (const server::Gap& gap : document().overview().gaps) {
        if (gap.range.end <= step.time) from = std::max(from, gap.range.end);
    }
    return from;
}

std::optional<Tip> InstantTrack::tipAt(QPointF point, const Plot& plot) const {
    const server::Instant* instant = instantAt(point, plot);
    if (!instant) return std::nullopt;
    const bool step = kind_ == Kind::Steps;
    Tip tip{step ? "Step " + countText(instant->stepNumber) : displayText(instant->text),
            {{step ? "Ends at" : "At", instantText(instant->time, 1000, plot.unit)}}};
    if (const auto range = rangeOfStep(*instant)) {
        tip.facts.push_back({"Duration", durationText(range->length())});
    }
    if (kind_ == Kind::Failures) {
        tip.title = "Out of memory in " + tip.title;
        tip.facts.push_back({instant->count > 1 ? "Asked for, in all" : "Asked for",
                             exactBytesText(instant->bytes)});
        tip.note = "Click to see who asked, and who held the memory.";
    }
    if (instant->count > 1) {
        tip.note =
            QString("And %1 more. Zoom in to see each one.").arg(countText(instant->count - 1));
    }
    return tip;
}

std::optional<server::BlockSet> InstantTrack::questionAt(QPointF point, const Plot& plot) const {
    const server::Instant* instant = instantAt(point, plot);
    if (!instant) return std::nullopt;
    if (const auto range = rangeOfStep(*instant)) {
        return server::BlockSet{server::BlockSet::Kind::LeakedInRange, *range};
    }
    return server::BlockSet{server::BlockSet::Kind::LiveAtTime, {instant->time, instant->time}};
}

const server::Failure* InstantTrack::failureOf(const server::Instant& instant) const {
    const std::vector<server::Failure>& failures = document().overview().failures;
    const auto found = std::ranges::find(failures, instant.time, &server::Failure::time);
    return kind_ == Kind::Failures && found != failures.end() ? &*found : nullptr;
}

Action InstantTrack::actionAt(QPointF point, const Plot& plot) {
    const server::Instant* instant = instantAt(point, plot);
    const server::Failure* found = instant ? failureOf(*instant) : nullptr;
    if (!found) return {};
    return [&selection = workspace().selection, failure = *found] {
        selection.ask({server::BlockSet::Kind::LiveAtTime,
                       {failure.time, failure.time},
                       {server::Scope::Kind::Place, failure.pool.device}});
        selection.setPick({.failure = failure});
    };
}

}  // namespace tidemark::viewer

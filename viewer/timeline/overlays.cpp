#include "viewer/timeline/overlays.hpp"

#include <QPainter>

#include "viewer/widgets/controls.hpp"
#include "viewer/widgets/icons.hpp"
#include "viewer/wording/text.hpp"

namespace tidemark::viewer {
namespace {

constexpr double kTickSpacing = 100;

void paintVertical(QPainter& painter, const Plot& plot, double x, const QColor& color) {
    if (x < plot.area.left() || x > plot.area.right()) return;
    painter.fillRect(
        QRectF(std::min(x, plot.area.right() - 1), plot.area.top(), 1, plot.area.height()), color);
}

QRectF paintRulerBadge(QPainter& painter, const Plot& plot, double x, const QString& text,
                       const QColor& fill) {
    const double width = textWidth(text, Type::Caption) + 14;
    const double left =
        std::max(std::min(x - width / 2, plot.area.right() - width), plot.area.left());
    const QRectF badge(std::round(left), plot.area.top() - kRulerHeight + 3, width,
                       kRulerHeight - 6);
    paintRounded(painter, badge, 4, fill);
    paintText(painter, badge, text, Type::Caption, textColorOn(fill), Qt::AlignHCenter);
    return badge;
}

QRectF gapBox(const server::Gap& gap, const Plot& plot) {
    const double left = plot.scale.xOf(gap.range.begin);
    const double width = plot.scale.xOf(gap.range.end) - left;
    const double widening = std::max(6 - width, 0.0);
    return QRectF(left - widening / 2, plot.area.top(), width + widening, plot.area.height())
        .intersected(plot.area);
}

QString gapName(server::Gap::Kind kind) {
    switch (kind) {
        case server::Gap::Kind::JoinedLate: return "Before the viewer joined";
        case server::Gap::Kind::Skipped: return "Not received";
        case server::Gap::Kind::Damaged: return "Damaged";
        case server::Gap::Kind::Lost: return "Events lost";
        case server::Gap::Kind::Trimmed: return "Detail not kept";
    }
    return {};
}

}  // namespace

void paintGrid(QPainter& painter, const Plot& plot) {
    for (const server::Time time : plot.scale.ticks(plot.scale.tickStep(kTickSpacing))) {
        paintVertical(painter, plot, plot.scale.xOf(time), colors().grid);
    }
}

void paintRuler(QPainter& painter, const Plot& plot, const std::vector<QRectF>& badges) {
    const double bottom = plot.area.top();
    const QRectF strip(0, bottom - kRulerHeight, plot.area.right(), kRulerHeight);
    painter.fillRect(QRectF(0, bottom - 1, strip.width(), 1), colors().border);
    paintText(painter, {16, strip.top(), kGutterWidth - 20, kRulerHeight},
              durationText(plot.scale.range.length(), plot.unit) + " in view", Type::Caption,
              colors().faint);
    if (plot.unit == protocol::TimeUnit::None) return;
    const server::Time step = plot.scale.tickStep(kTickSpacing);
    for (const server::Time time : plot.scale.ticks(step)) {
        const double x = plot.scale.xOf(time);
        const QString text = instantText(time, step, plot.unit);
        const QRectF box(x + 5, strip.top(), textWidth(text, Type::Caption), kRulerHeight);
        const QRectF reach = box.adjusted(-6, 0, 4, 0);
        if (std::ranges::any_of(badges,
                                [&](const QRectF& badge) { return badge.intersects(reach); }))
            continue;
        painter.fillRect(QRectF(x, bottom - 8, 1, 8), colors().border);
        if (box.right() < strip.right())
            paintText(painter, box, text, Type::Caption, colors().muted);
    }
}

void paintTrackHeader(QPainter& painter, const QRect& box, Track& track, bool hovered) {
    if (track.isGroup()) {
        painter.fillRect(box.adjusted(0, 0, 1, 0), hovered ? colors().border : colors().raised);
    } else if (hovered) {
        painter.fillRect(box, colors().grid);
    }
    const int indent = track.isGroup() ? 4 : 12;
    paintIcon(painter, track.collapsed() ? Icon::Right : Icon::Down,
              {box.left() + indent, box.top() + 6, 12, 12}, colors().faint);
    QRectF line(box.left() + indent + 18, box.top(), box.width() - indent - 22, kTitleHeight);
    const bool strong = track.isGroup() || (track.stretches() && !track.collapsed());
    paintText(painter, line, track.title(), strong ? Type::Strong : Type::Small,
              track.collapsed() && !track.isGroup() ? colors().muted : colors().text);
    if (track.collapsed()) return;

    line = {line.left(), line.bottom() - 1, line.width(), kLegendLineHeight};
    for (const Legend& legend : track.legend()) {
        if (line.bottom() > box.bottom()) break;
        const bool keyed = legend.swatch.isValid();
        if (keyed) paintSwatch(painter, line, legend.swatch, legend.dashed);
        paintText(painter, line.adjusted(keyed ? kSwatchWidth : 0, 0, 0, 0), legend.text,
                  Type::Caption, keyed ? colors().muted : colors().faint);
        line.translate(0, kLegendLineHeight);
    }
}

void paintSummary(QPainter& painter, const QRectF& area, const Track& track, bool hovered) {
    if (track.isGroup()) painter.fillRect(area, hovered ? colors().border : colors().raised);
    paintText(painter, area.adjusted(6, 0, 0, 0), track.summary(), Type::Caption,
              track.isGroup() ? colors().muted : colors().faint);
}

std::optional<Legend> legendAt(Track& track, double y, double height) {
    if (y < kTitleHeight || track.collapsed()) return std::nullopt;
    const auto line = static_cast<std::size_t>((y - kTitleHeight) / kLegendLineHeight);
    const std::vector<Legend> lines = track.legend();
    const bool drawn = kTitleHeight + static_cast<double>(line + 1) * kLegendLineHeight <= height;
    return drawn && line < lines.size() ? std::optional(lines[line]) : std::nullopt;
}

void paintUnread(QPainter& painter, const Plot& plot, const server::Gap& unread) {
    const QString text = "Still loading";
    const QRectF box = gapBox(unread, plot);
    painter.fillRect(box, faded(colors().faint, 0.07));
    if (box.width() > textWidth(text, Type::Caption))
        paintText(painter, box, text, Type::Caption, colors().faint, Qt::AlignHCenter);
}

void paintGaps(QPainter& painter, const Plot& plot, std::span<const server::Gap> gaps) {
    for (const server::Gap& gap : gaps) {
        const QRectF box = gapBox(gap, plot);
        if (box.isEmpty()) continue;
        const bool harmful =
            gap.kind == server::Gap::Kind::Lost || gap.kind == server::Gap::Kind::Damaged;
        const QColor color = harmful ? colors().danger : colors().faint;
        painter.fillRect(box, faded(color, 0.07));
        painter.fillRect(box, QBrush(faded(color, harmful ? 0.4 : 0.3), Qt::BDiagPattern));
        if (box.height() < 60) continue;
        if (harmful) painter.fillRect(QRectF(box.topLeft(), QSizeF(box.width(), 3)), color);
        if (box.width() < 60) continue;
        const double width = textWidth(gapName(gap.kind), Type::Caption) + 16;
        if (width + 8 > box.width()) continue;
        const QRectF badge(std::round(box.center().x() - width / 2), box.top() + 56, width, 20);
        paintRounded(painter, badge, 4, colors().surface, colors().border);
        paintText(painter, badge, gapName(gap.kind), Type::Caption, colors().muted,
                  Qt::AlignHCenter);
    }
}

std::optional<Tip> gapTipAt(double x, const Plot& plot, std::span<const server::Gap> gaps) {
    for (const server::Gap& gap : gaps) {
        if (gapBox(gap, plot).contains(x, plot.area.center().y())) {
            return Tip{
                gapName(gap.kind), {{"Time", rangeText(gap.range)}}, displayText(gap.description)};
        }
    }
    return std::nullopt;
}

void paintFailures(QPainter& painter, const Plot& plot,
                   const std::vector<server::Failure>& failures) {
    for (const server::Failure& failure : failures)
        paintVertical(painter, plot, plot.scale.xOf(failure.time), faded(colors().danger, 0.55));
}

void paintPickedTime(QPainter& painter, const Plot& plot, server::TimeRange range) {
    const double left = plot.scale.xOf(range.begin);
    const double right = plot.scale.xOf(range.end);
    const QRectF box =
        QRectF(left, plot.area.top(), std::max(right - left, 1.0), plot.area.height()) & plot.area;
    painter.fillRect(box, faded(colors().highlight, 0.04));
    painter.fillRect(QRectF(box.topLeft(), QSizeF(box.width(), 2)), colors().highlight);
    for (const double x : {left, right})
        paintVertical(painter, plot, x, faded(colors().highlight, 0.55));
}

void paintSelectedEdges(QPainter& painter, const Plot& plot, server::TimeRange range) {
    for (const server::Time time : {range.begin, range.end})
        paintVertical(painter, plot, plot.scale.xOf(time), colors().accent);
}

QRectF paintSelectedTime(QPainter& painter, const Plot& plot, server::TimeRange range) {
    const double left = plot.scale.xOf(range.begin);
    const double right = plot.scale.xOf(range.end);
    if (right < plot.area.left() || left > plot.area.right()) return {};
    const QRectF box = QRectF(left, plot.area.top(), right - left, plot.area.height()) & plot.area;
    for (const double x : {left, right})
        paintVertical(painter, plot, x, faded(colors().accent, 0.2));
    if (range.length() == 0) {
        return paintRulerBadge(painter, plot, left,
                               instantText(range.begin, plot.scale.timePerPixel(), plot.unit),
                               colors().accent);
    }
    painter.fillRect(box, faded(colors().accent, 0.1));
    for (const double x : {left, right}) {
        if (x < plot.area.left()) continue;
        paintRounded(painter, {x - 2, plot.area.top() + 3, 5, 18}, 2.5, colors().accent);
    }
    return paintRulerBadge(
        painter, plot, box.center().x(),
        dotted({rangeText(range, plot.unit), durationText(range.length(), plot.unit)}),
        colors().accent);
}

QRectF paintHoverLine(QPainter& painter, const Plot& plot, double x) {
    paintVertical(painter, plot, x, faded(colors().text, 0.35));
    return paintRulerBadge(painter, plot, x,
                           instantText(plot.scale.timeAt(x), plot.scale.timePerPixel(), plot.unit),
                           colors().text);
}

}  // namespace tidemark::viewer

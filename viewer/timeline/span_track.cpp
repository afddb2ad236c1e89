#include "viewer/timeline/span_track.hpp"

#include <QPainter>

#include "viewer/widgets/controls.hpp"
#include "viewer/widgets/text.hpp"

namespace tidemark::viewer {
namespace {

using SpanKind = server::Span::Kind;

constexpr int kMargin = 5;
constexpr int kRowHeight = 17;
constexpr int kMostRows = 4096;
constexpr double kLeastLabelledWidth = 30;

QRectF boxOf(const server::Span& span, const Plot& plot) {
    const double left = std::max(plot.scale.xOf(span.range.begin), plot.area.left() - 4);
    const double right = std::min(plot.scale.xOf(span.range.end), plot.area.right() + 4);
    const double width = right - left > 4 ? right - left - 1 : std::max(right - left, 1.0);
    if (span.kind == SpanKind::Wait) return {left, plot.area.top() + 1, width, kMargin - 2};
    return {left, plot.area.top() + kMargin + std::min(span.row, kMostRows) * kRowHeight, width,
            kRowHeight - 1};
}

const char* nounOf(SpanKind kind) {
    switch (kind) {
        case SpanKind::Kernel: return "kernel";
        case SpanKind::Copy: return "transfer";
        case SpanKind::Wait: return "wait";
        default: return "zone";
    }
}

QString nameOf(const server::Span& span) {
    if (span.name.empty()) return counted(span.count, nounOf(span.kind));
    return displayText(span.name) + (span.count > 1 ? " ×" + countText(span.count) : "");
}

}  // namespace

SpanTrack::SpanTrack(const TrackContext& context, std::size_t index)
    : Track(context), index_(index), runner_(document()) {}

QString SpanTrack::title() const {
    if (source_.kind == server::SpanTrack::Kind::Thread) {
        return threadText(*document().capture(), source_.thread);
    }
    const bool handle = source_.stream > 0xffff;
    return dotted(
        {QString("GPU %1").arg(source_.device),
         handle ? addressText(source_.stream) : QString("stream %1").arg(source_.stream)});
}

std::vector<Legend> SpanTrack::legend() const {
    if (source_.kind != server::SpanTrack::Kind::Thread || source_.thread == 0) return {};
    const server::ThreadInfo thread = server::describeThread(*document().capture(), source_.thread);
    return {{QString("Thread %1").arg(thread.systemId)}};
}

int SpanTrack::height() const {
    return 2 * kMargin + std::clamp(source_.rows, 1, kMostRows) * kRowHeight;
}

void SpanTrack::query(const TrackRequest& request, Urgency urgency) {
    fetch(runner_, urgency, request.view, spans_,
          [index = index_](const server::Capture& capture, const server::Viewport& view,
                           const std::stop_token& stop) {
              return std::move(server::findSpans(capture, {index}, view, stop).at(0));
          });
}

QColor SpanTrack::colorOf(const server::Span& span) const {
    if (span.kind == SpanKind::Wait) return colors().danger;
    const std::optional<server::ZoneSummary>& picked = selection().pick().zone;
    if (picked && span.name == picked->name) return colors().highlight;
    return span.name.empty() ? colors().freed : colorOfName(span.name);
}

void SpanTrack::paint(QPainter& painter, const Plot& plot) const {
    for (const server::Span& span : spans_.value) {
        const QRectF box = boxOf(span, plot);
        if (!box.intersects(plot.area)) continue;
        const QColor color = colorOf(span);
        if (box.width() < 8) {
            painter.fillRect(box, color);
        } else {
            // Copies are pills, so that shape tells them from kernels.
            paintRounded(painter, box, span.kind == SpanKind::Copy ? 8 : 2, color);
        }
        if (box.width() >= kLeastLabelledWidth && span.kind != SpanKind::Wait) {
            paintText(painter, box.intersected(plot.area).adjusted(5, 0, -3, 0), nameOf(span),
                      Type::Caption, textColorOn(color));
        }
    }
}

const server::Span* SpanTrack::spanAt(QPointF point, const Plot& plot) const {
    const auto found = std::ranges::find_if(spans_.value, [&](const server::Span& span) {
        return boxOf(span, plot).adjusted(-1, 0, 1, 1).contains(point);
    });
    return found == spans_.value.end() ? nullptr : &*found;
}

std::optional<Tip> SpanTrack::tipAt(QPointF point, const Plot& plot) const {
    const server::Span* span = spanAt(point, plot);
    if (!span) return std::nullopt;
    const QString duration = durationText(span->range.length());
    Tip tip{nameOf(*span),
            {{"Duration", span->kind == SpanKind::OpenZone ? duration + ", still open" : duration},
             {"Time", rangeText(span->range)}}};
    if (span->bytes > 0) {
        tip.facts.emplace_back(span->kind == SpanKind::Copy ? "Copied" : "Allocated",
                               exactBytesText(span->bytes));
    }
    if (span->kind == SpanKind::Wait) {
        tip.note = "The thread stood still because the recorder was behind.";
    } else if (span->count > 1) {
        tip.note = "Too narrow to tell apart. Zoom in to see each one.";
    }
    return tip;
}

std::optional<server::BlockSet> SpanTrack::questionAt(QPointF point, const Plot& plot) const {
    const server::Span* span = spanAt(point, plot);
    if (!span) return std::nullopt;
    return server::BlockSet{server::BlockSet::Kind::LeakedInRange, span->range};
}

}  // namespace tidemark::viewer

#include "viewer/timeline/span_track.hpp"

#include <QPainter>

#include "protocol/fiber_tracks.hpp"
#include "server/analysis/caveats.hpp"
#include "viewer/widgets/controls.hpp"
#include "viewer/wording/titles.hpp"

namespace tidemark::viewer {
namespace {

using SpanKind = server::Span::Kind;

constexpr int kMargin = 5;
constexpr int kRowHeight = 17;
constexpr int kMostRows = 4096;
constexpr double kLeastLabelledWidth = 30;
constexpr double kLeastMarkWidth = 2;

QRectF spanBox(const server::Span& span, const Plot& plot) {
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
        case SpanKind::Memset: return "memset";
        case SpanKind::Wait: return "wait";
        default: return "zone";
    }
}

QString spanName(const server::Span& span) {
    if (span.name.empty()) return counted(span.count, nounOf(span.kind));
    return displayText(span.name) + (span.count > 1 ? " ×" + countText(span.count) : "");
}

// Shape tells the kinds apart: kernels are boxes, copies pills, and memsets hollow pills.
void paintSpan(QPainter& painter, const Plot& plot, const server::Span& span, const QColor& color) {
    const QRectF box = spanBox(span, plot);
    const bool hollow = span.kind == SpanKind::Memset;
    if (box.width() < 8) {
        painter.fillRect(box, color);
    } else if (hollow) {
        paintRounded(painter, box, 8, faded(color, 0.3), color);
    } else {
        paintRounded(painter, box, span.kind == SpanKind::Copy ? 8 : 2, color);
    }
    if (box.width() >= kLeastLabelledWidth && span.kind != SpanKind::Wait) {
        paintText(painter, box.intersected(plot.area).adjusted(5, 0, -3, 0), spanName(span),
                  Type::Caption, hollow ? colors().text : textColorOn(color));
    }
}

}  // namespace

SpanTrack::SpanTrack(const TrackContext& context, std::size_t index)
    : Track(context), index_(index), runner_(document()), pickRunner_(document()) {}

QString SpanTrack::title() const {
    if (isStream()) return "Stream " + streamName(source_.stream);
    return threadText(*document().capture(), source_.thread);
}

std::vector<Legend> SpanTrack::legend() {
    if (isStream() || source_.thread == 0) return {};
    const server::ThreadInfo thread = server::describeThread(*document().capture(), source_.thread);
    // Zones that the app timed, fibers' zones and some imported ones are on no thread of the
    // system.
    if (thread.systemId == 0 || protocol::isFiberTrack(thread.systemId)) return {};
    return {{QString("Thread %1").arg(thread.systemId)}};
}

bool SpanTrack::ran(const server::GpuWorkInfo& work) const {
    return isStream() && work.device == source_.device && work.stream == source_.stream;
}

bool SpanTrack::showsPick() const {
    return selection().pick().gpuWork && ran(*selection().pick().gpuWork);
}

std::vector<server::TimeRange> SpanTrack::markedWork() const {
    if (showsPick()) return {selection().pick().gpuWork->range};
    std::vector<server::TimeRange> ranges;
    for (const server::GpuWorkInfo& work : workspace().relations.uses().work) {
        if (ran(work)) ranges.push_back(work.range);
    }
    return ranges;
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
    const Pick& pick = selection().pick();
    if (isStream() ? pick.kernel && span.name == pick.kernel->name
                   : pick.zone && span.name == pick.zone->name)
        return colors().highlight;
    return span.name.empty() ? colors().freed : colorOfName(span.name);
}

void SpanTrack::paint(QPainter& painter, const Plot& plot) const {
    const bool recedes = isStream() && !workspace().relations.uses().work.empty();
    painter.setOpacity(recedes ? 0.45 : 1);
    for (const server::Span& span : spans_.value) {
        if (spanBox(span, plot).intersects(plot.area))
            paintSpan(painter, plot, span, colorOf(span));
    }
    painter.setOpacity(1);

    const std::vector<server::TimeRange> marks = markedWork();
    for (const server::Span& span : spans_.value) {
        auto mark =
            std::ranges::lower_bound(marks, span.range.begin, {}, &server::TimeRange::begin);
        for (; mark != marks.end() && mark->end <= span.range.end; ++mark) {
            if (span.count == 1 && *mark != span.range) break;
            const QRectF box = spanBox({span.kind, *mark, span.row}, plot);
            if (span.count == 1 && box.width() >= kLeastMarkWidth) {
                paintSpan(painter, plot, span, colors().highlight);
            } else {
                const QSizeF size(std::max(box.width(), kLeastMarkWidth), box.height());
                painter.fillRect(QRectF(box.topLeft(), size), colors().highlight);
            }
        }
    }
}

const server::Span* SpanTrack::spanAt(QPointF point, const Plot& plot) const {
    const auto found = std::ranges::find_if(spans_.value, [&](const server::Span& span) {
        return spanBox(span, plot).adjusted(-1, 0, 1, 1).contains(point);
    });
    return found == spans_.value.end() ? nullptr : &*found;
}

std::optional<Tip> SpanTrack::tipAt(QPointF point, const Plot& plot) const {
    const server::Span* span = spanAt(point, plot);
    if (!span) return std::nullopt;
    const QString duration = durationText(span->range.length());
    Tip tip{spanName(*span),
            {{"Duration", span->kind == SpanKind::OpenZone ? duration + ", still open" : duration},
             {"Time", rangeText(span->range)}}};
    if (span->bytes > 0) {
        const char* verb = span->kind == SpanKind::Memset ? "Set"
                           : isStream()                   ? "Copied"
                                                          : "Allocated";
        const bool estimate = !isStream() && server::isEstimate(document().overview());
        tip.facts.push_back({verb, exactSizeText(span->bytes, estimate)});
    }
    if (span->kind == SpanKind::Wait) {
        tip.note = "The thread stood still because the recorder was behind.";
    } else if (span->count > 1) {
        tip.note = "Too narrow to tell apart. Zoom in to see each one.";
    } else if (isStream()) {
        tip.note = "Click to see where it was launched, and its blocks.";
    }
    return tip;
}

std::optional<server::BlockSet> SpanTrack::questionAt(QPointF point, const Plot& plot) const {
    const server::Span* span = spanAt(point, plot);
    if (!span) return std::nullopt;
    return server::BlockSet{server::BlockSet::Kind::LeakedInRange, span->range};
}

Action SpanTrack::actionAt(QPointF point, const Plot& plot) {
    const server::Span* span = isStream() ? spanAt(point, plot) : nullptr;
    if (!span) return {};
    server::TimeRange range = span->range;
    if (span->count > 1)
        range.begin = std::clamp(plot.scale.timeAt(point.x()), range.begin, range.end);
    return [this, range] {
        pickRunner_.run(
            Urgency::User,
            [index = index_, range](const server::CapturePtr& capture,
                                    const std::stop_token& stop) {
                return server::findGpuWork(*capture, index, range, stop);
            },
            [this](const std::optional<server::GpuWorkInfo>& work) {
                workspace().selection.setPick({.gpuWork = work});
            });
    };
}

}  // namespace tidemark::viewer

#include "viewer/timeline/memory_track.hpp"

#include <QPainter>
#include <cmath>

#include "server/text/format.hpp"
#include "viewer/widgets/controls.hpp"
#include "viewer/widgets/text.hpp"

namespace tidemark::viewer {
namespace {

using ScopeKind = server::Scope::Kind;

constexpr double kHeadroom = 26;  // for the peak's badge
constexpr double kLeastGridSpacing = 26;

std::uint64_t wholeBytes(double value) {
    return static_cast<std::uint64_t>(std::clamp(value, 0.0, 0x1p63));
}

// Powers of two, which are round in binary units.
std::vector<double> gridValues(const ValueScale& values) {
    const double least = values.high * kLeastGridSpacing / (values.bottom - values.top);
    const double step = std::exp2(std::ceil(std::log2(std::max(least, 1.0))));
    std::vector<double> lines;
    for (int i = 1; i * step <= values.high; ++i) lines.push_back(i * step);
    return lines;
}

}  // namespace

MemoryTrack::MemoryTrack(const TrackContext& context, server::Scope scope)
    : Track(context), scope_(scope), graphRunner_(document()), shareRunner_(document()) {}

const server::PoolInfo* MemoryTrack::pool() const {
    return scope_.kind == ScopeKind::Pool ? findPool(document().overview(), scope_.key) : nullptr;
}

QString MemoryTrack::title() const {
    const server::Overview& overview = document().overview();
    if (scope_.kind == ScopeKind::Total) return overview.pools.size() > 1 ? "All memory" : "Memory";
    const QString name = scopeText(overview, scope_);
    return scope_.kind == ScopeKind::Place ? "All on " + name : name;
}

std::vector<Legend> MemoryTrack::legend() const {
    const server::Overview& overview = document().overview();
    std::vector<Legend> lines;
    if (pool()) {
        const protocol::PoolDef& definition = pool()->definition;
        const QString kind = displayText(protocol::nameOf(definition.kind));
        const QString place = displayText(server::formatPlace(definition.device));
        lines.push_back({place.startsWith(kind) ? "Pool on " + place : dotted({kind, place})});
    } else if (overview.pools.size() == 1) {
        lines.push_back({"Pool " + displayText(overview.pools.front().definition.name)});
    }
    lines.push_back({bytesText(graph_.value.totals.liveBytes()) + " live", colors().accent});
    if (pool() && pool()->reserved) {
        lines.push_back({bytesText(pool()->reserved->bytes) + " reserved", colors().reserved});
    }
    if (!picked_.sites.empty()) {
        const char* name = share_.value.unusedRest ? "Selected, unused" : "Selected";
        lines.push_back({share_.value.sampled ? "Selected, sampled" : name, colors().highlight});
    }
    return lines;
}

int MemoryTrack::height() const { return scope_.kind == ScopeKind::Total ? 116 : 92; }

void MemoryTrack::query(const TrackRequest& request, Urgency urgency) {
    const bool nested = pool() && pool()->reserved;
    fetch(graphRunner_, urgency, request.view, graph_,
          [scope = scope_, nested](const server::Capture& capture, const server::Viewport& view,
                                   const std::stop_token& stop) {
              Graph graph{.allocated = server::memoryCurve(capture, scope, view, stop)};
              if (nested) graph.reserved = server::reservedCurve(capture, scope.key, view, stop);
              if (const auto* totals = totalsOf(server::overviewOf(capture), scope)) {
                  graph.totals = *totals;
              }
              for (const server::Curve* curve : {&graph.allocated, &graph.reserved}) {
                  if (const auto bounds = boundsOf(*curve)) {
                      graph.highest = std::max(graph.highest, bounds->second);
                  }
              }
              return graph;
          });
    queryShare(request, urgency);
}

void MemoryTrack::queryShare(const TrackRequest& request, Urgency urgency) {
    const std::optional<PickedGroup>& group = selection().pick().group;
    server::SiteShare picked{selection().highlightedSites(),
                             group && group->set.leavesOutLentBytes()};
    // Highlighted sites are all of one pool.
    if (!picked.sites.empty() && !covers(picked.sites.front())) picked = {};
    if (picked.sites.empty() || (urgency == Urgency::User && picked != picked_)) share_ = {};
    // A view that has not moved shows only the past, which new events cannot change.
    if (urgency == Urgency::Live && document().live() && picked == picked_ &&
        request.view == share_.view)
        return;
    picked_ = picked;
    if (picked.sites.empty()) {
        shareRunner_.cancel();
        return;
    }
    fetch(shareRunner_, urgency, request.view, share_,
          [picked](const server::Capture& capture, const server::Viewport& view,
                   const std::stop_token& stop) {
              return server::siteCurve(capture, picked, view, stop);
          });
}

bool MemoryTrack::covers(server::SiteIndex site) const {
    if (scope_.kind == ScopeKind::Total) return true;
    const server::PoolInfo* owner =
        findPool(document().overview(), server::describeSite(*document().capture(), site).pool);
    if (scope_.kind == ScopeKind::Pool) return owner == pool();
    return owner && owner->definition.device == scope_.key;
}

ValueScale MemoryTrack::valueScale(const Plot& plot) const {
    return {0, std::max(graph_.value.highest, 1.0), plot.area.top() + kHeadroom,
            plot.area.bottom()};
}

void MemoryTrack::paint(QPainter& painter, const Plot& plot) const {
    const Graph& graph = graph_.value;
    // Not by the graph's own totals, which may lag while a late join catches up.
    if (document().overview().total.allocations == 0) {
        paintText(painter, plot.area,
                  document().live() ? "Connected. Waiting for the app's first allocation…"
                                    : "This capture holds no allocations.",
                  Type::Small, colors().muted, Qt::AlignHCenter);
        return;
    }
    const ValueScale values = valueScale(plot);
    const std::vector<double> grid = graph.highest > 0 ? gridValues(values) : std::vector<double>();
    for (const double value : grid) {
        painter.fillRect(
            QRectF(plot.area.left(), std::round(values.yOf(value)), plot.area.width(), 1),
            colors().grid);
    }
    paintCurve(painter, plot.scale, values, graph_.view, graph.reserved, {colors().reserved, 0.1});
    paintCurve(painter, plot.scale, values, graph_.view, graph.allocated, {colors().accent, 0.16});
    paintCurve(painter, plot.scale, values, share_.view, share(), {colors().highlight, 0.32, true});
    for (const double value : grid) {
        const QString text = bytesText(wholeBytes(value)).remove(".00").replace(".0 ", " ");
        const QRectF box(plot.area.left() + 3, values.yOf(value) - 7,
                         textWidth(text, Type::Caption) + 6, 15);
        paintRounded(painter, box, 3, faded(colors().surface, 0.75));
        paintText(painter, box, text, Type::Caption, colors().faint, Qt::AlignHCenter);
    }
    paintPeak(painter, plot);
}

QString MemoryTrack::peakText() const { return "Peak " + bytesText(graph_.value.totals.peakBytes); }

QRectF MemoryTrack::peakBadge(const Plot& plot) const {
    const protocol::Totals& totals = graph_.value.totals;
    const server::TimeRange range = plot.scale.range;
    if (totals.peakBytes == 0 || totals.peakTime < range.begin || totals.peakTime > range.end) {
        return {};
    }
    const double width = textWidth(peakText(), Type::Caption) + 16;
    const double left =
        std::min(plot.scale.xOf(totals.peakTime) - width / 2, plot.area.right() - width - 2);
    const double y = valueScale(plot).yOf(static_cast<double>(totals.peakBytes));
    return {std::round(std::max(left, plot.area.left() + 2)), std::round(y) - 23, width, 18};
}

void MemoryTrack::paintPeak(QPainter& painter, const Plot& plot) const {
    const QRectF badge = peakBadge(plot);
    if (badge.isEmpty()) return;
    const server::BlockSet& question = selection().question();
    const bool asked =
        question.kind == server::BlockSet::Kind::LiveAtPeak && question.scope == scope_;
    const QPointF peak(plot.scale.xOf(graph_.value.totals.peakTime), badge.top() + 23);
    paintRounded(painter, {peak - QPointF(4, 4), QSizeF(8, 8)}, 4, colors().text, colors().surface);
    paintRounded(painter, badge, 9, asked ? colors().accent : colors().raised,
                 asked ? colors().accent : colors().border);
    paintText(painter, badge, peakText(), Type::Caption, asked ? colors().onAccent : colors().text,
              Qt::AlignHCenter);
}

std::optional<Tip> MemoryTrack::tipAt(QPointF point, const Plot& plot) const {
    const Graph& graph = graph_.value;
    if (peakBadge(plot).contains(point)) {
        return Tip{"Peak of " + scopeText(document().overview(), scope_),
                   {{"Size", exactBytesText(graph.totals.peakBytes)},
                    {"At", instantText(graph.totals.peakTime, 1000)}},
                   "Click to list who held it."};
    }
    const server::CurveColumn* live = columnAt(plot.scale, graph_.view, graph.allocated, point.x());
    if (!live) return std::nullopt;
    Tip tip{title(),
            {{"Live", exactBytesText(wholeBytes(live->last))}},
            "Click to list what was alive then."};
    if (live->max != live->min) {
        tip.facts.emplace_back("In this pixel", bytesText(wholeBytes(live->min)) + " to " +
                                                    bytesText(wholeBytes(live->max)));
    }
    if (const auto* reserved = columnAt(plot.scale, graph_.view, graph.reserved, point.x())) {
        tip.facts.emplace_back("Reserved", exactBytesText(wholeBytes(reserved->last)));
    }
    if (const auto* picked = columnAt(plot.scale, share_.view, share(), point.x())) {
        tip.facts.emplace_back("Selected", exactBytesText(wholeBytes(picked->last)));
    }
    return tip;
}

std::optional<server::BlockSet> MemoryTrack::questionAt(QPointF point, const Plot& plot) const {
    using Kind = server::BlockSet::Kind;
    if (peakBadge(plot).adjusted(0, 0, 0, 8).contains(point)) {
        return server::BlockSet{Kind::LiveAtPeak, {}, scope_};
    }
    const server::Time time = plot.scale.timeAt(point.x());
    return server::BlockSet{Kind::LiveAtTime, {time, time}, scope_};
}

}  // namespace tidemark::viewer

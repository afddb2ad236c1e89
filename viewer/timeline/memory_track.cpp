#include "viewer/timeline/memory_track.hpp"

#include <QPainter>

#include "server/analysis/caveats.hpp"
#include "viewer/widgets/controls.hpp"
#include "viewer/widgets/theme.hpp"
#include "viewer/wording/titles.hpp"

namespace tidemark::viewer {
namespace {

bool liesIn(const server::Capture& capture, server::SiteIndex site, server::Scope scope) {
    if (scope.kind == server::Scope::Kind::Total) return true;
    const server::SiteInfo info = server::describeSite(capture, site);
    if (scope.kind == server::Scope::Kind::Place) return info.place == scope.key;
    return info.pool == static_cast<server::PoolId>(scope.key);
}

bool isPartOf(const server::HolderGroup& group, const server::HolderGroup& band,
              server::Grouping grouping) {
    if (grouping != server::Grouping::Owner) return group.key == band.key;
    return std::ranges::any_of(group.sites, [&](server::SiteIndex site) {
        return std::ranges::binary_search(band.sites, site);
    });
}

}  // namespace

MemoryTrack::MemoryTrack(const TrackContext& context, server::Scope scope)
    : Track(context),
      plan_{scope},
      whatIf_(context, scope),
      graphRunner_(document()),
      shareRunner_(document()),
      pickRunner_(document()) {}

const server::PoolInfo* MemoryTrack::pool() const {
    const server::Scope& scope = plan_.scope;
    return scope.kind == server::Scope::Kind::Pool ? findPool(document().overview(), scope.key)
                                                   : nullptr;
}

bool MemoryTrack::estimate() const {
    return server::isEstimate(document().overview(), plan_.scope);
}

// By what the legend may come to hold, so that nothing shifts when the user picks something.
int MemoryTrack::height() const {
    const std::size_t lines = 3 + (plan_.reservingPool != 0 ? 1 : 0) + (plan_.device ? 2 : 0) +
                              plan_.gauges.size() +
                              (workspace().lens.stacking() ? BandStack::kMostBands : 0);
    return std::max(plan_.scope.kind == server::Scope::Kind::Total ? 116 : 92,
                    heightOfHeader(lines));
}

bool MemoryTrack::showsPick() const {
    if (whatIf_.saving()) return whatIf_.saving()->bytes() > 0;
    return pool() && selection().question() ==
                         server::BlockSet{server::BlockSet::Kind::LiveAtPeak, {}, plan_.scope};
}

void MemoryTrack::query(const TrackRequest& request, Urgency urgency) {
    TrackRequest withoutPick = request;
    withoutPick.pickRevision = 0;
    if (std::exchange(graphAsked_, withoutPick) != withoutPick) queryGraph(request.view, urgency);
    queryShare(request, urgency);
    whatIf_.query(request.view, urgency);
}

void MemoryTrack::queryGraph(const server::Viewport& view, Urgency urgency) {
    const Lens& lens = workspace().lens;
    const server::Stacking stacking{plan_.scope, lens.filter(), lens.grouping(),
                                    lens.stacking() ? BandStack::kMostBands : 0};
    const auto work = [plan = plan_, stacking, view](const server::CapturePtr& capture,
                                                     const std::stop_token& stop) {
        const bool filtered = !stacking.filter.empty();
        server::StackedCurves curves;
        if (filtered || stacking.bands > 0) {
            curves = server::stackedCurves(*capture, stacking, view, stop);
        } else {
            curves.total = server::memoryCurve(*capture, plan.scope, view, stop);
        }
        Graph graph{.allocated = curves.total,
                    .references = findReferences(*capture, plan, filtered, view, stop),
                    .filter = filterSummary(*capture, stacking.filter),
                    .coarse = curves.sampled};
        if (stacking.bands > 0) graph.stacking = stacking.grouping;
        if (plan.reservingPool != 0 && !filtered)
            graph.reserved = server::reservedCurve(*capture, plan.reservingPool, view, stop);
        if (const auto* totals = totalsOf(server::overviewOf(*capture), plan.scope))
            graph.totals = *totals;
        graph.highest = std::max(highestOf(graph.allocated), highestOf(graph.reserved));
        if (stacking.bands == 0) curves = {};
        return std::pair(std::move(graph), std::move(curves));
    };
    graphRunner_.run(urgency, work, [this, view, grouping = stacking.grouping](auto answer) {
        graph_ = {view, std::move(answer.first)};
        stack_.set(*document().capture(), std::move(answer.second), grouping, context().bandColors);
        context().repaint();
    });
}

void MemoryTrack::queryShare(const TrackRequest& request, Urgency urgency) {
    const std::optional<PickedGroup>& group = selection().pick().group;
    const std::span<const server::SiteIndex> lit = selection().highlightedSites();
    if (!std::ranges::equal(lit, litSites_)) {
        litSites_.assign(lit.begin(), lit.end());
        ownLitSites_ = litSites_;
        std::erase_if(ownLitSites_, [this](server::SiteIndex site) {
            return !liesIn(*document().capture(), site, plan_.scope);
        });
    }
    server::SiteShare picked{
        ownLitSites_,
        group && group->set.leavesOutLentBytes() && plan_.scope.kind != server::Scope::Kind::Pool,
        group ? group->set.filter : workspace().lens.filter()};
    // The gap between the real curve and the what-if one says more than a share would.
    if (whatIf_.saving()) picked = {};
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

double MemoryTrack::top() const {
    return scaleTop(std::max(graph_.value.highest, highestOf(whatIf())), graph_.value.references,
                    askedFor_);
}

ValueScale MemoryTrack::valueScale(const Plot& plot) const { return byteScale(plot, top()); }

void MemoryTrack::paint(QPainter& painter, const Plot& plot) const {
    // Not by the graph's own totals, which may lag while a late join catches up.
    if (!document().overview().total.hasHadBlock() && graph_.value.references.empty()) {
        paintText(painter, plot.area,
                  document().live() ? "Connected. Waiting for the app's first allocation…"
                                    : "This capture holds no allocations.",
                  Type::Small, colors().muted, Qt::AlignHCenter);
        return;
    }
    const ValueScale values = valueScale(plot);
    paintByteGrid(painter, plot, values);
    paintCurves(painter, plot, values);
    paintByteLabels(painter, plot, values);
    paintBadges(painter, plot, values);
    if (!graph_.value.filter.isEmpty() && graph_.value.highest == 0) {
        paintText(painter, plot.area.adjusted(0, 4, 0, 22 - plot.area.height()),
                  "Nothing in view passes the filter.", Type::Small, colors().muted,
                  Qt::AlignHCenter);
    }
}

void MemoryTrack::paintCurves(QPainter& painter, const Plot& plot, const ValueScale& values) const {
    const Graph& graph = graph_.value;
    const auto draw = [&](const server::Curve& curve, const CurveLook& look) {
        paintCurve(painter, plot.scale, values, graph_.view, curve, look);
    };
    const auto drawReferences = [&](bool dashed) {
        for (const Reference& reference : graph.references) {
            if (reference.highest <= values.high && reference.look().dashed == dashed)
                draw(reference.curve, reference.look());
        }
    };
    drawReferences(false);
    if (!graph.stacking) draw(graph.reserved, {colors().reserved, 0.1});
    draw(graph.allocated,
         graph.stacking ? CurveLook{colors().freed, 0.35, true} : CurveLook{colors().accent, 0.16});
    painter.setOpacity(whatIf_.saving() ? 0.3 : 1);
    stack_.paint(painter, plot, values, graph_.view, selection().pick());
    painter.setOpacity(1);
    if (!stack_.picked(selection().pick())) {
        paintCurve(painter, plot.scale, values, share_.view, share(),
                   {colors().highlight, graph.stacking ? 0 : 0.32, !graph.stacking});
    }
    // Over bands, which have colours of their own, the other curves are only lines.
    if (graph.stacking)
        draw(graph.reserved, {.color = colors().reserved, .fillOpacity = 0, .dashed = true});
    whatIf_.paint(painter, plot, values, !graph.stacking);
    drawReferences(true);
}

Badge MemoryTrack::peak(const Plot& plot) const {
    const protocol::Totals& totals = graph_.value.totals;
    if (totals.peakBytes == 0 || !graph_.value.filter.isEmpty()) return {};
    return {plot, totals.peakTime, valueScale(plot).yOf(static_cast<double>(totals.peakBytes)),
            (document().overview().isOneInstant() ? "Live " : "Peak ") +
                sizeText(totals.peakBytes, estimate())};
}

void MemoryTrack::paintBadges(QPainter& painter, const Plot& plot, const ValueScale& values) const {
    const server::BlockSet& question = selection().question();
    const bool asked =
        question.kind == server::BlockSet::Kind::LiveAtPeak && question.scope == plan_.scope;
    const Badge real = peak(plot);
    Badge lowered = whatIf_.badge(plot, values);
    if (lowered.box.intersects(real.box.adjusted(-4, 0, 4, 10))) {
        const bool fits = real.box.right() + lowered.box.width() + 8 < plot.area.right();
        lowered.box.moveLeft(fits ? real.box.right() + 6
                                  : real.box.left() - lowered.box.width() - 6);
    }
    real.paint(painter, asked ? colors().accent : QColor());
    lowered.paint(painter, colors().live);
}

std::optional<server::BlockSet> MemoryTrack::questionAt(QPointF point, const Plot& plot) const {
    using Kind = server::BlockSet::Kind;
    const QRectF badge = peakBadge(plot);
    if (!badge.isEmpty() && badge.adjusted(0, 0, 0, 8).contains(point)) {
        return server::BlockSet{Kind::LiveAtPeak, {}, plan_.scope};
    }
    const server::Time time = plot.scale.timeAt(point.x());
    return server::BlockSet{Kind::LiveAtTime, {time, time}, plan_.scope};
}

Action MemoryTrack::actionAt(QPointF point, const Plot& plot) {
    const std::optional<std::size_t> column = plot.scale.columnAt(graph_.view, point.x());
    const BandStack::Band* band =
        column ? stack_.bandAt(*column, valueScale(plot).valueAt(point.y())) : nullptr;
    if (!band || peakBadge(plot).contains(point)) return {};
    return [this, question = *questionAt(point, plot), group = band->group] {
        pickBand(question, group);
    };
}

void MemoryTrack::pickBand(const server::BlockSet& question, const server::HolderGroup& band) {
    workspace().selection.ask(question);
    const PickedGroup wanted{.set = workspace().lens.filtered(question),
                             .grouping = workspace().lens.grouping()};
    pickRunner_.run(
        Urgency::User,
        [wanted, band](const server::CapturePtr& capture, const std::stop_token& stop) {
            Pick pick;
            for (auto& group :
                 server::findHolders(*capture, wanted.set, wanted.grouping, stop).groups) {
                if (!isPartOf(group, band, wanted.grouping)) continue;
                pick.group = wanted;
                if (group.thread != 0) pick.group->set.filter.thread = group.thread;
                pick.group->group = std::move(group);
                break;
            }
            return pick;
        },
        [this](Pick pick) { workspace().selection.setPick(std::move(pick)); });
}

QString MemoryTrack::title() const {
    const server::Overview& overview = document().overview();
    QString name = scopeText(overview, plan_.scope);
    if (plan_.scope.kind == server::Scope::Kind::Total) {
        name = overview.pools.size() > 1 ? "All memory" : "Memory";
    } else if (plan_.scope.kind == server::Scope::Kind::Place) {
        name = placeTitle(plan_.scope.key) + " memory";
    }
    return graph_.value.filter.isEmpty() ? name : name + ", filtered";
}

QString MemoryTrack::summary() const {
    const protocol::Totals* totals = totalsOf(document().overview(), plan_.scope);
    if (!totals) return {};
    return dotted({"Peak " + sizeText(totals->peakBytes, estimate()),
                   sizeText(totals->liveBytes(), estimate()) + " live",
                   workspace().lens.filter().empty() ? "" : "not filtered"});
}

Legend MemoryTrack::subtitle() const {
    const Graph& graph = graph_.value;
    const server::Overview& overview = document().overview();
    const QString stacked =
        graph.stacking ? QString("By ") + groupingNoun(*graph.stacking) : QString();
    const QString coarse = graph.coarse ? "So many events are in view that it was read only now "
                                          "and then. Zoom in to see it all."
                                        : "";
    if (!graph.filter.isEmpty()) {
        return {.text = dotted({graph.coarse ? "Coarse" : "", "Only " + graph.filter, stacked}),
                .note = ("The filter applies to this graph. " + coarse).trimmed()};
    }
    if (graph.stacking) return {.text = stacked + (graph.coarse ? ", coarse" : ""), .note = coarse};
    if (estimate()) {
        return {.text = "Estimated from samples",
                .note = "About one allocation in every " + bytesText(overview.process.sampleBytes) +
                        " was recorded. Figures marked ~ are estimates."};
    }
    if (pool())
        return {"Pool of " + displayText(protocol::nameOf(pool()->definition.kind)) + " memory"};
    if (plan_.scope.kind == server::Scope::Kind::Total && workspace().peers.several())
        return {workspace().peers.nameOf(workspace().peers.shown())};
    QStringList names;
    for (const server::PoolInfo& info : overview.pools) {
        if (plan_.scope.kind == server::Scope::Kind::Total ||
            info.definition.device == plan_.scope.key)
            names << displayText(info.definition.name);
    }
    if (names.size() == 1) return {"Pool " + names.front()};
    return {.text = counted(names.size(), "pool"), .note = displayText(names.join(", "))};
}

Legend MemoryTrack::legendOf(const Reference& reference) {
    const bool above = reference.highest > top();
    const QString size = bytesText(wholeBytes(reference.highest));
    Legend line{.text = reference.name() + (reference.isCeiling() ? ' ' + size : QString()),
                .swatch = reference.look().color,
                .dashed = reference.look().dashed,
                .note = reference.explanation};
    if (above) {
        line.text += " ↑";
        line.note += QString(" At %1 it lies far above this graph. Click to fit it in.").arg(size);
    } else if (askedFor_.contains(reference.kind)) {
        line.note += " Click to fit the graph alone again.";
    } else {
        return line;
    }
    line.onClick = [this, kind = reference.kind] {
        if (askedFor_.erase(kind) == 0) askedFor_.insert(kind);
        context().repaint();
    };
    return line;
}

std::vector<Legend> MemoryTrack::legend() {
    const Graph& graph = graph_.value;
    const Pick& pick = selection().pick();
    std::vector<Legend> lines{subtitle()};
    if (graph.stacking) {
        stack_.addLegend(lines, pick, estimate());
    } else if (!graph.filter.isEmpty()) {
        lines.push_back(
            {"Up to " + sizeText(wholeBytes(graph.highest), estimate()), colors().accent});
    } else {
        const char* word = plan_.reservingPool != 0 ? " allocated" : " live";
        lines.push_back({sizeText(graph.totals.liveBytes(), estimate()) + word, colors().accent});
    }
    const server::PoolInfo* reserving = findPool(document().overview(), plan_.reservingPool);
    if (reserving && reserving->reserved && graph.filter.isEmpty())
        lines.push_back({bytesText(reserving->reserved->bytes) + " reserved", colors().reserved,
                         graph.stacking.has_value()});
    for (const Reference& reference : graph.references) lines.push_back(legendOf(reference));
    if (whatIf_.saving()) {
        lines.push_back({.text = whatIf().empty() ? "Replaying…" : "If it were fixed",
                         .swatch = colors().live,
                         .note = displayText(pick.finding->finding().message)});
    } else if (!picked_.sites.empty() && !stack_.picked(pick)) {
        const char* name = share_.value.unusedRest ? "Selected, unused" : "Selected";
        lines.push_back({share_.value.sampled ? "Selected, coarse" : name, colors().highlight});
    }
    return lines;
}

std::optional<Tip> MemoryTrack::tipAt(QPointF point, const Plot& plot) const {
    const Graph& graph = graph_.value;
    const bool rough = estimate();
    if (peakBadge(plot).contains(point)) {
        return Tip{"Peak of " + scopeText(document().overview(), plan_.scope),
                   {{"Size", exactSizeText(graph.totals.peakBytes, rough)},
                    {"At", instantText(graph.totals.peakTime, 1000, plot.unit)}},
                   "Click to list who held it."};
    }
    const server::CurveColumn* live = columnAt(plot.scale, graph_.view, graph.allocated, point.x());
    Tip tip{title(), {}, "Click to list what was alive then."};
    const auto add = [&](const QString& name, const server::Viewport& view,
                         const server::Curve& curve, const QColor& color, bool isEstimate) {
        const server::CurveColumn* column = columnAt(plot.scale, view, curve, point.x());
        if (!column) return;
        const QString value = graph.stacking ? sizeText(wholeBytes(column->max), isEstimate)
                                             : exactSizeText(wholeBytes(column->last), isEstimate);
        tip.facts.push_back({name, value, color});
    };
    if (live && graph.stacking) {
        tip.facts.push_back({"Most in this pixel", sizeText(wholeBytes(live->max), rough)});
        stack_.addFacts(tip, live - graph.allocated.data(), selection().pick(), rough);
    } else if (live) {
        add(graph.reserved.empty() ? "Live" : "Allocated", graph_.view, graph.allocated,
            colors().accent, rough);
        const QString least = sizeText(wholeBytes(live->min), rough);
        const QString most = sizeText(wholeBytes(live->max), rough);
        if (least != most) tip.facts.push_back({"In this pixel", least + " to " + most});
    }
    add("Reserved", graph_.view, graph.reserved, colors().reserved, false);
    if (!stack_.picked(selection().pick()))
        add("Selected", share_.view, share(), colors().highlight, rough);
    add("If it were fixed", whatIf_.curve().view, whatIf(), colors().live, rough);
    const ValueScale values = valueScale(plot);
    for (const Reference& reference : graph.references) {
        add(reference.name(), graph_.view, reference.curve, reference.look().color,
            rough && reference.kind == Reference::Kind::Unfiltered);
        const auto* column = columnAt(plot.scale, graph_.view, reference.curve, point.x());
        if (column && reference.highest <= values.high &&
            std::abs(values.yOf(column->max) - point.y()) < 6)
            tip.note = reference.name() + ": " + reference.explanation;
    }
    return tip.facts.empty() ? std::nullopt : std::optional(tip);
}

}  // namespace tidemark::viewer

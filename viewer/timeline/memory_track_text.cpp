// A memory graph's title, legend and tooltip.
#include "viewer/theme/theme.hpp"
#include "viewer/timeline/memory_track.hpp"
#include "viewer/timeline/wording.hpp"

namespace tidemark::viewer {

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

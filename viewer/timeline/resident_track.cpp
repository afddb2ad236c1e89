#include "viewer/timeline/resident_track.hpp"

#include <QPainter>

#include "viewer/widgets/theme.hpp"
#include "viewer/wording/text.hpp"

namespace tidemark::viewer {
namespace {

using server::ResidentKind;

constexpr std::size_t kLeastResidentLegend = 5;
constexpr double kLayerOpacity = 0.5;

// From the bottom up. The steady parts come first, so that they do not shake those above them.
constexpr std::array<ResidentKind, protocol::kResidentKinds> kLayerOrder{
    ResidentKind::Files,         ResidentKind::Globals,
    ResidentKind::Stacks,        ResidentKind::Inherited,
    ResidentKind::Copied,        ResidentKind::Shared,
    ResidentKind::OpaqueHeap,    ResidentKind::Mappings,
    ResidentKind::LiveBlocks,    ResidentKind::AllocatorOverhead,
    ResidentKind::AllocatorFree, ResidentKind::Unexplained};

Reference limitOf(const server::ResidentAccount& account) {
    return {.kind = Reference::Kind::Limit, .highest = static_cast<double>(account.limitBytes)};
}

}  // namespace

QString ResidentTrack::summary() const {
    return displayText("Peak " + bytesText(account_.peak.bytes) + ": " +
                       displayText(server::listParts(account_.peak)));
}

int ResidentTrack::height() const {
    return heightOfHeader(kLeastResidentLegend + (account_.limitBytes != 0 ? 1 : 0));
}

// The samples have one figure for all opaque heaps, so it takes the names of them all.
QString ResidentTrack::nameOf(ResidentKind kind) const {
    QStringList names;
    for (const protocol::ResidentPart& part : server::partsOfAll({&account_.peak, &account_.last}))
        if (part.kind == kind) names << displayText(part.name);
    return names.empty() ? displayText(server::namesOf(kind).name) : displayText(names.join(", "));
}

void ResidentTrack::query(const TrackRequest& request, Urgency urgency) {
    givenHeight_ = request.height;
    fetch(runner_, urgency, request.view, graph_,
          [](const server::Capture& capture, const server::Viewport& view,
             const std::stop_token& stop) {
              Graph graph{server::residentCurve(capture, view, stop)};
              server::Curve top(graph.samples.size());
              for (const ResidentKind kind : kLayerOrder) {
                  std::uint64_t most = 0;
                  for (std::size_t i = 0; i < top.size(); ++i) {
                      const std::optional<server::ResidentSample>& sample = graph.samples[i];
                      if (!sample) continue;
                      const double sum = top[i].last + static_cast<double>((*sample)[kind]);
                      top[i] = {true, sum, sum, sum};
                      most = std::max(most, (*sample)[kind]);
                  }
                  if (most != 0) graph.layers.insert(graph.layers.begin(), {kind, most, top});
              }
              graph.highest = highestOf(top);
              return graph;
          });
}

double ResidentTrack::top() const {
    double highest = graph_.value.highest;
    if (graph_.view.range.contains(account_.peak.time))
        highest = std::max(highest, static_cast<double>(account_.peak.bytes));
    return scaleTop(highest, {limitOf(account_)}, askedFor_);
}

Legend ResidentTrack::limitLegend() {
    const Reference limit = limitOf(account_);
    const bool above = limit.highest > top();
    Legend line{.text = "Limit " + bytesText(account_.limitBytes) + (above ? " ↑" : ""),
                .swatch = limit.look().color,
                .dashed = true,
                .note = kLimitExplanation};
    if (!above && askedFor_.empty()) return line;
    line.note += above ? " Click to fit it in." : " Click to fit the graph alone again.";
    line.onClick = [this] {
        if (askedFor_.erase(Reference::Kind::Limit) == 0) askedFor_.insert(Reference::Kind::Limit);
        context().repaint();
    };
    return line;
}

// It has the largest layers that there is room for, in the order of the graph.
std::vector<Legend> ResidentTrack::legend() {
    const std::vector<Layer>& layers = graph_.value.layers;
    const std::size_t room =
        kLeastResidentLegend + std::max(givenHeight_ - height(), 0) / kLegendLineHeight;
    std::vector<Legend> lines;
    if (account_.limitBytes != 0) lines.push_back(limitLegend());
    for (const Layer& layer : layers) {
        const auto larger = std::ranges::count_if(
            layers, [&](const Layer& other) { return other.mostBytes > layer.mostBytes; });
        const bool isVisible = static_cast<double>(layer.mostBytes) >= graph_.value.highest / 200;
        if (static_cast<std::size_t>(larger) >= room || !isVisible) continue;
        lines.push_back({.text = nameOf(layer.kind),
                         .swatch = colorOfResident(layer.kind),
                         .note = dotted({displayText(server::namesOf(layer.kind).meaning),
                                         "up to " + bytesText(layer.mostBytes) + " in view"})});
    }
    return lines;
}

Badge ResidentTrack::peak(const Plot& plot) const {
    const server::ResidentState& state = account_.peak;
    return {plot, state.time, valueScale(plot).yOf(static_cast<double>(state.bytes)),
            "Peak RSS " + bytesText(state.bytes)};
}

void ResidentTrack::paint(QPainter& painter, const Plot& plot) const {
    const ValueScale values = valueScale(plot);
    paintByteGrid(painter, plot, values);
    for (const Layer& layer : graph_.value.layers)
        paintCurve(painter, plot.scale, values, graph_.view, layer.top,
                   {colorOfResident(layer.kind), kLayerOpacity, true});
    if (const Reference limit = limitOf(account_);
        limit.highest > 0 && limit.highest <= values.high) {
        const server::Curve level(graph_.view.columns,
                                  {true, limit.highest, limit.highest, limit.highest});
        paintCurve(painter, plot.scale, values, graph_.view, level, limit.look());
    }
    paintByteLabels(painter, plot, values);
    peak(plot).paint(painter);
}

std::optional<Tip> ResidentTrack::tipAt(QPointF point, const Plot& plot) const {
    Tip tip{.note = account_.hasBlocks ? "Click to list the blocks that were alive then." : ""};
    if (peak(plot).box.contains(point)) {
        tip.title = "Peak of resident memory";
        tip.facts.push_back({"Total", exactBytesText(account_.peak.bytes)});
        for (const protocol::ResidentPart& part : account_.peak.parts)
            if (part.bytes != 0)
                tip.facts.push_back({displayText(part.name),
                                     sizeText(part.bytes, account_.peak.isEstimate),
                                     colorOfResident(part.kind)});
        return tip;
    }
    const std::optional<std::size_t> column = plot.scale.columnAt(graph_.view, point.x());
    if (!column || *column >= graph_.value.samples.size()) return std::nullopt;
    const std::optional<server::ResidentSample>& sample = graph_.value.samples[*column];
    if (!sample) return std::nullopt;
    tip.title = title();
    tip.facts.push_back({"Total", bytesText(sample->total())});
    for (const Layer& layer : graph_.value.layers)
        if ((*sample)[layer.kind] != 0)
            tip.facts.push_back({nameOf(layer.kind), bytesText((*sample)[layer.kind]),
                                 colorOfResident(layer.kind)});
    return tip;
}

std::optional<server::BlockSet> ResidentTrack::questionAt(QPointF point, const Plot& plot) const {
    if (!account_.hasBlocks) return std::nullopt;
    const server::Time time =
        peak(plot).box.contains(point) ? account_.peak.time : plot.scale.timeAt(point.x());
    return server::BlockSet{server::BlockSet::Kind::LiveAtTime, {time, time}};
}

}  // namespace tidemark::viewer

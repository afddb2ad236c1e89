#include "viewer/timeline/lifetime_track.hpp"

#include <QPainter>

#include "server/analysis/caveats.hpp"
#include "viewer/widgets/controls.hpp"
#include "viewer/wording/titles.hpp"

namespace tidemark::viewer {
namespace {

constexpr int kLaneMargin = 6;
constexpr int kLaneHeight = 6;
constexpr int kRestHeight = 20;
// Bars change lanes from one answer to the next; more often than this, that is only flicker.
constexpr std::chrono::milliseconds kLifetimesRest{200};

QRectF restBand(const Plot& plot) {
    return plot.area.adjusted(0, plot.area.height() - kRestHeight, 0, 0);
}

Tip tipOf(const server::Capture& capture, const server::Block& block, server::Time now) {
    const server::SiteInfo site = server::describeSite(capture, block.site);
    const Headline headline = headlineOf({capture, site.stack});
    const bool alive = block.end == server::Block::kAlive;
    const QString lifetime = (block.startKnown && block.endKnown ? "" : "at least ") +
                             durationText((alive ? now : block.end) - block.start);
    Tip tip{dotted({headline.function, headline.location}),
            {{"Size", exactBytesText(ownSize(capture, block.size, block.site))},
             {"Lifetime", lifetime + (alive ? ", still alive" : ", freed")},
             {"Pool", displayText(site.poolName)}}};
    for (const Tip::Line& line : {Tip::Line{"Label", displayText(site.label)},
                                  {"Owner", displayText(site.owner)},
                                  {"Stands for", standsForText(capture, block.size, block.site)}}) {
        if (!line.value.isEmpty()) tip.facts.push_back(line);
    }
    return tip;
}

}  // namespace

LifetimeTrack::LifetimeTrack(const TrackContext& context)
    : Track(context), runner_(document(), kLifetimesRest) {}

QString LifetimeTrack::title() const {
    return answer_.value.filter.isEmpty() ? "Lifetimes" : "Lifetimes, filtered";
}

bool LifetimeTrack::estimate() const { return server::isEstimate(document().overview()); }

QString LifetimeTrack::shownOfTotal() const {
    const server::Lifetimes& lifetimes = answer_.value.lifetimes;
    return QString("%1 of %2%3")
        .arg(countText(bars().size()), lifetimes.blocksInViewExact ? "" : "≤ ",
             estimated(estimate(), countText(lifetimes.blocksInView)));
}

std::vector<Legend> LifetimeTrack::legend() {
    if (document().loading()) return {};
    const QString& filter = answer_.value.filter;
    std::vector<Legend> lines{
        {.text = shownOfTotal() + " blocks", .note = filter.isEmpty() ? "" : "Only " + filter},
        {"Still alive", colors().live},
        {"Freed", colors().freed},
        {"All the others", faded(colors().reserved, 0.5)}};
    if (selection().pick().gpuWork && !workspace().relations.blocks().empty())
        lines.insert(lines.begin() + 1, {"May be touched", colors().highlight});
    return lines;
}

int LifetimeTrack::height() const { return 2 * kLaneMargin + 12 * kLaneHeight + kRestHeight; }

void LifetimeTrack::query(const TrackRequest& request, Urgency urgency) {
    if (document().loading()) return;
    const int lanes = (request.height - 2 * kLaneMargin - kRestHeight) / kLaneHeight;
    std::vector<server::Block> pinned;
    for (const auto& touched : workspace().relations.blocks()) {
        if (pinned.empty() || pinned.back().id != touched.block.id) pinned.push_back(touched.block);
    }
    if (const auto& picked = selection().pick().block) pinned.push_back(*picked);
    const std::span<const server::SiteIndex> lit = selection().highlightedSites();
    fetch(runner_, urgency, request.view, answer_,
          [lanes, pinned, sites = std::vector(lit.begin(), lit.end()),
           filter = workspace().lens.filter()](const server::Capture& capture,
                                               const server::Viewport& view,
                                               const std::stop_token& stop) {
              Answer answer{.lifetimes = server::findLifetimes(capture, view, lanes, sites, filter,
                                                               pinned, stop),
                            .filter = filterSummary(capture, filter)};
              for (const std::uint64_t bytes : answer.lifetimes.restBytes) {
                  const auto value = static_cast<double>(bytes);
                  answer.rest.push_back({bytes > 0, value, value, value});
              }
              return answer;
          });
}

QRectF LifetimeTrack::boxOf(const server::LifetimeBar& bar, const Plot& plot) const {
    const double left = std::max(plot.scale.xOf(bar.block.start), plot.area.left() - 4);
    const double right = std::min(plot.scale.xOf(bar.block.end), plot.area.right() + 4);
    return {left, plot.area.top() + kLaneMargin + bar.lane * kLaneHeight,
            std::max(right - left - 0.5, 1.0), kLaneHeight - 2};
}

void LifetimeTrack::paint(QPainter& painter, const Plot& plot) const {
    if (document().loading()) {
        paintText(painter, plot.area, "The blocks' lifetimes are still loading.", Type::Small,
                  colors().muted, Qt::AlignHCenter);
        return;
    }
    const std::span<const server::SiteIndex> sites = selection().highlightedSites();
    const Relations& relations = workspace().relations;
    paintRest(painter, plot);
    const bool dims = !sites.empty() || !relations.blocks().empty();
    const auto isBlock = [](const std::optional<server::Block>& block, server::BlockId id) {
        return block && block->id == id;
    };
    for (const server::LifetimeBar& bar : bars()) {
        const QRectF box = boxOf(bar, plot);
        if (!box.intersects(plot.area)) continue;
        const bool alive = bar.block.end == server::Block::kAlive;
        QColor color = faded(alive ? colors().live : colors().freed, dims ? 0.6 : 0.9);
        if (relations.hasBlock(bar.block.id)) {
            color = colors().highlight;
        } else if (std::ranges::binary_search(sites, bar.block.site)) {
            color = faded(colors().highlight, alive ? 1 : 0.6);
        }
        if (isBlock(selection().pick().block, bar.block.id) ||
            isBlock(selection().preview(), bar.block.id)) {
            paintRounded(painter, box.adjusted(-1, -1, 1, 1), 3, color, colors().text);
        } else if (box.width() > 24) {
            paintRounded(painter, box, 2, color);
        } else {
            painter.fillRect(box, color);
        }
    }
    for (const server::LifetimeBar& bar : bars()) {
        if (isBlock(selection().pick().block, bar.block.id))
            paintAccesses(painter, plot, boxOf(bar, plot));
    }
}

void LifetimeTrack::paintAccesses(QPainter& painter, const Plot& plot, const QRectF& bar) const {
    double drawn = plot.area.left() - 2;
    for (const server::BlockAccess& access : workspace().relations.uses().accesses) {
        const double x = std::round(plot.scale.xOf(access.time));
        if (x < drawn + 2 || x > plot.area.right()) continue;
        painter.fillRect(QRectF(x, bar.top() - 3, 1, bar.height() + 6), colors().text);
        drawn = x;
    }
}

void LifetimeTrack::paintRest(QPainter& painter, const Plot& plot) const {
    const auto bounds = boundsOf(answer_.value.rest);
    if (!bounds) return;
    const QRectF band = restBand(plot);
    painter.setOpacity(0.55);
    paintCurve(painter, plot.scale, {0, bounds->second, band.top(), band.bottom()}, answer_.view,
               answer_.value.rest, {colors().reserved, 0.3});
    painter.setOpacity(1);
}

std::optional<server::Block> LifetimeTrack::blockAt(QPointF point, const Plot& plot) const {
    for (const server::LifetimeBar& bar : bars()) {
        if (boxOf(bar, plot).adjusted(-1, -1, 1, 1).contains(point)) return bar.block;
    }
    return std::nullopt;
}

std::optional<Tip> LifetimeTrack::tipAt(QPointF point, const Plot& plot) const {
    if (const std::optional<server::Block> block = blockAt(point, plot)) {
        return tipOf(*document().capture(), *block, document().overview().end);
    }
    const std::vector<std::uint64_t>& rest = answer_.value.lifetimes.restBytes;
    const std::optional<std::size_t> column = plot.scale.columnAt(answer_.view, point.x());
    if (!restBand(plot).contains(point) || !column || *column >= rest.size()) return std::nullopt;
    return Tip{
        "Blocks without a bar",
        {{"Live here", exactSizeText(rest[*column], estimate())}, {"Bars in view", shownOfTotal()}},
        "Bars go to the blocks with the most bytes × time. Zoom in to see more."};
}

}  // namespace tidemark::viewer

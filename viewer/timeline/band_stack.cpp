#include "viewer/timeline/band_stack.hpp"

#include <numeric>

#include "viewer/timeline/byte_axis.hpp"
#include "viewer/widgets/theme.hpp"
#include "viewer/wording/titles.hpp"

namespace tidemark::viewer {
namespace {

constexpr double kBandOpacity = 0.42;

// From 0 to 1. Steady bands go at the bottom, where they do not shake those above them.
double steadiness(const server::Band& band) {
    const double most = static_cast<double>(band.group.bytes * band.bytes.size());
    return std::reduce(band.bytes.begin(), band.bytes.end()) / std::max(most, 1.0);
}

}  // namespace

void BandStack::set(const server::Capture& capture, server::StackedCurves curves,
                    server::Grouping grouping, BandColors& palette) {
    if (std::exchange(grouping_, grouping) != grouping) bands_.clear();
    std::ranges::stable_sort(curves.bands, {}, [this](const server::Band& band) {
        const auto before = std::ranges::find(bands_, band.group.key,
                                              [](const Band& old) { return old.group.key; });
        return std::pair(before - bands_.begin(), -steadiness(band));
    });
    bands_.clear();
    std::vector<BandColors::Band> named;
    server::Curve top = curves.total;
    for (server::CurveColumn& column : top) column = {column.known};
    for (server::Band& band : curves.bands) {
        for (std::size_t i = 0; i < top.size(); ++i)
            top[i].min = top[i].max = top[i].last += band.bytes[i];
        const QString name = groupTitle(capture, band.group, grouping);
        QString place = isByStack(grouping)
                            ? headlineOf({capture, band.group.stack, band.group.sites}).location
                            : "";
        if (name.startsWith(place)) place.clear();
        named.push_back({band.group.key, (name + place).toStdString()});
        bands_.push_back({std::move(band.group), name, place, 0, std::move(band.bytes), top});
    }
    for (std::size_t i = 0; const std::size_t color : palette.place(named))
        bands_[i++].color = color;
    rest_ = std::move(curves.rest);
    if (std::ranges::none_of(rest_, wholeBytes)) rest_.clear();
}

const BandStack::Band* BandStack::bandAt(std::size_t column, double bytes) const {
    const auto found = std::ranges::find_if(bands_, [&](const Band& band) {
        return column < band.top.size() && band.top[column].known && bytes < band.top[column].max;
    });
    return found == bands_.end() ? nullptr : &*found;
}

const BandStack::Band* BandStack::picked(const Pick& pick) const {
    if (!pick.group || pick.group->isBranch || pick.group->grouping != grouping_) return nullptr;
    const auto found = std::ranges::find(bands_, pick.group->group.key,
                                         [](const Band& band) { return band.group.key; });
    return found == bands_.end() ? nullptr : &*found;
}

QColor BandStack::colorOf(const Band& band, const Pick& pick) const {
    if (&band == picked(pick)) return colors().highlight;
    const bool nameless = !isByStack(grouping_) && band.group.name.empty() &&
                          (grouping_ != server::Grouping::Label || band.group.label.empty());
    return nameless ? colors().muted : colorOfSeries(band.color);
}

void BandStack::paint(QPainter& painter, const Plot& plot, const ValueScale& values,
                      const server::Viewport& view, const Pick& pick) const {
    const Band* chosen = picked(pick);
    for (auto band = bands_.rbegin(); band != bands_.rend(); ++band) {
        const double emphasis = !chosen ? 1 : chosen == &*band ? 1.5 : 0.5;
        paintCurve(painter, plot.scale, values, view, band->top,
                   {colorOf(*band, pick), kBandOpacity * emphasis, true});
    }
}

void BandStack::addLegend(std::vector<Legend>& lines, const Pick& pick, bool estimate) const {
    if (!rest_.empty()) lines.push_back({"All the others", colors().freed});
    for (auto band = bands_.rbegin(); band != bands_.rend(); ++band) {
        const QString most = "Up to " + sizeText(band->group.bytes, estimate) + " in view";
        lines.push_back({.text = band->name,
                         .swatch = colorOf(*band, pick),
                         .note = dotted({band->place, displayText(band->group.poolName), most})});
    }
}

void BandStack::addFacts(Tip& tip, std::size_t column, const Pick& pick, bool estimate) const {
    const auto add = [&](const QString& name, const std::vector<double>& bytes, QColor color) {
        if (column < bytes.size() && wholeBytes(bytes[column]) > 0)
            tip.facts.push_back({name, sizeText(wholeBytes(bytes[column]), estimate), color});
    };
    add("All the others", rest_, colors().freed);
    for (auto band = bands_.rbegin(); band != bands_.rend(); ++band)
        add(dotted({band->name, band->place}), band->bytes, colorOf(*band, pick));
}

}  // namespace tidemark::viewer

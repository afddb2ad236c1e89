#include "viewer/state/lens.hpp"

namespace tidemark::viewer {

void Lens::setFilter(const server::Filter& filter) {
    if (std::exchange(filter_, filter) != filter) emit filterChanged();
}

server::BlockSet Lens::filtered(server::BlockSet set) const {
    set.filter = filter_;
    return set;
}

void Lens::setGrouping(server::Grouping grouping) {
    if (std::exchange(grouping_, grouping) == grouping) return;
    emit groupingChanged();
    if (stacked_) emit stackingChanged();
}

std::optional<server::Grouping> Lens::stacking() const {
    return stacked_ ? std::optional(grouping_) : std::nullopt;
}

void Lens::setStacked(bool stacked) {
    if (std::exchange(stacked_, stacked) != stacked) emit stackingChanged();
}

void Lens::setSuppressions(server::Suppressions rules) {
    suppressions_ = std::move(rules);
    emit suppressionsChanged();
}

}  // namespace tidemark::viewer

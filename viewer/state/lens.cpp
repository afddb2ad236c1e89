#include "viewer/state/lens.hpp"

#include <algorithm>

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

server::Filter carriedOver(const server::Filter& filter, const server::Capture& from,
                           const server::Capture& to) {
    server::Filter carried{
        .text = filter.text, .minSize = filter.minSize, .maxSize = filter.maxSize};
    for (const protocol::PoolDef& pool : server::definedPools(from)) {
        if (std::ranges::count(filter.pools, pool.id) == 0) continue;
        for (const protocol::PoolDef& theirs : server::definedPools(to)) {
            if (theirs.name == pool.name) carried.pools.push_back(theirs.id);
        }
    }
    if (filter.thread != 0) {
        const std::string name = server::describeThread(from, filter.thread).name;
        for (server::ThreadIndex thread = server::indexLimitsOf(to).threads; thread-- > 1;) {
            if (server::describeThread(to, thread).name == name) carried.thread = thread;
        }
    }
    if (carried.pools.empty() != filter.pools.empty() ||
        (carried.thread == 0) != (filter.thread == 0))
        carried.sites.emplace();
    return carried;
}

}  // namespace tidemark::viewer

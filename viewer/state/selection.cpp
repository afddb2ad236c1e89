#include "viewer/state/selection.hpp"

#include <algorithm>

namespace tidemark::viewer {

using SetKind = server::BlockSet::Kind;

void Selection::ask(const server::BlockSet& question) {
    if (std::exchange(question_, question) != question) emit questionChanged();
}

void Selection::askRange(server::TimeRange range) { ask({SetKind::LeakedInRange, range}); }
void Selection::askTime(server::Time time) { ask({SetKind::LiveAtTime, {time, time}}); }
void Selection::askPeak(server::Scope scope) { ask({SetKind::LiveAtPeak, {}, scope}); }

std::optional<server::TimeRange> Selection::questionTime(const server::Overview& overview) const {
    if (question_.kind == SetKind::LiveAtEnd) return std::nullopt;
    if (question_.kind != SetKind::LiveAtPeak) return question_.range;
    const protocol::Totals* totals = totalsOf(overview, question_.scope);
    if (!totals) return std::nullopt;
    return server::TimeRange{totals->peakTime, totals->peakTime};
}

server::Time Selection::cursor(const server::Overview& overview) const {
    const std::optional<server::TimeRange> time = questionTime(overview);
    return time ? time->end : overview.end;
}

void Selection::setPick(Pick pick) {
    pick_ = std::move(pick);
    emit pickChanged();
}

void Selection::pickBlock(const server::Block& block) {
    const bool own =
        pick_.group && std::ranges::binary_search(pick_.group->group.sites, block.site);
    setPick({.group = own ? pick_.group : std::nullopt, .block = block});
}

void Selection::updateGroup(std::optional<PickedGroup> group) {
    const auto identity = [](const std::optional<PickedGroup>& picked) {
        return picked ? std::optional(std::pair(picked->group.key, picked->set)) : std::nullopt;
    };
    const bool same = identity(group) == identity(pick_.group);
    pick_.group = std::move(group);
    if (!same) {
        emit pickChanged();
    } else if (pick_.group) {
        emit pickUpdated();
    }
}

void Selection::updatePick(Pick pick) {
    pick_ = std::move(pick);
    emit pickUpdated();
}

std::span<const server::SiteIndex> Selection::highlightedSites() const {
    if (pick_.group) return pick_.group->group.sites;
    if (pick_.block) return {&pick_.block->site, 1};
    if (pick_.finding) return pick_.finding->finding().sites;
    return {};
}

void Selection::setPreview(const std::optional<server::Block>& block) {
    if ((block ? block->id : 0) == (preview_ ? preview_->id : 0)) return;
    preview_ = block;
    emit previewChanged();
}

void Selection::stepBack() {
    if (pick_.empty()) {
        ask({});
    } else {
        setPick({});
    }
}

void Selection::clear() {
    setPick({});
    ask({});
}

const server::PoolInfo* findPool(const server::Overview& overview, server::PoolId pool) {
    const auto found = std::ranges::find(
        overview.pools, pool, [](const server::PoolInfo& info) { return info.definition.id; });
    return found == overview.pools.end() ? nullptr : &*found;
}

std::vector<server::BlockSet> poolPeaks(const server::Overview& overview) {
    constexpr std::size_t kMostPools = 20;
    std::vector<server::BlockSet> peaks;
    for (const server::PoolInfo& pool : overview.pools) {
        if (overview.pools.size() == 1 || peaks.size() == kMostPools) break;
        const auto id = static_cast<std::int32_t>(pool.definition.id);
        peaks.push_back({SetKind::LiveAtPeak, {}, {server::Scope::Kind::Pool, id}});
    }
    return peaks;
}

const protocol::Totals* totalsOf(const server::Overview& overview, server::Scope scope) {
    if (scope.kind == server::Scope::Kind::Total) return &overview.total;
    if (scope.kind == server::Scope::Kind::Pool) {
        const server::PoolInfo* pool = findPool(overview, scope.key);
        return pool ? &pool->totals : nullptr;
    }
    const auto place = std::ranges::find(overview.places, scope.key, &protocol::Totals::key);
    return place == overview.places.end() ? nullptr : &*place;
}

}  // namespace tidemark::viewer

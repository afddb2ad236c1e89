#include "server/query/holders.hpp"

#include "server/query/columns.hpp"
#include "server/query/stages.hpp"
#include "server/store/hash.hpp"

namespace tidemark::server {
namespace {

using protocol::Holding;
using Holdings = std::vector<Holding>;  // by site

void lendToContainers(const Catalog& catalog, Holdings& held) {
    for (SiteIndex site = 1; site < held.size(); ++site)
        if (const SiteIndex container = catalog.sites[site].container; container != 0)
            held[container].lentBytes += held[site].bytes;
}

Holdings atPeak(const Capture& capture, const Scope& scope) {
    using State = protocol::SiteState;
    Holdings held(capture.memory.sites.size());
    const ScopeHistory* history = capture.memory.find(scope);
    if (history == nullptr) return held;
    const auto saved = scope.kind == Scope::Kind::Total   ? &State::atTotalPeak
                       : scope.kind == Scope::Kind::Place ? &State::atPlacePeak
                                                          : &State::atPoolPeak;
    for (SiteIndex site = 1; site < held.size(); ++site) {
        const SiteRecord& record = capture.memory.sites[site];
        held[site] =
            record.stages >= history->stagesToPeak ? record.state.*saved : record.state.live;
    }
    return held;
}

Holdings leakedIn(const Capture& capture, const TimeRange& range) {
    Holdings held(capture.memory.sites.size());
    capture.memory.live.forEach([&](const Block& block) {
        if (block.start < range.begin || block.start > range.end) return;
        held[block.site].count += capture.catalog.sites[block.site].weight;
        held[block.site].bytes += block.size;
    });
    lendToContainers(capture.catalog, held);
    return held;
}

Holdings everAllocated(const Capture& capture) {
    Holdings held(capture.memory.sites.size());
    for (SiteIndex site = 1; site < held.size(); ++site) {
        const protocol::SiteState& state = capture.memory.sites[site].state;
        held[site] = {state.allocations, state.allocatedBytes};
    }
    return held;
}

Holdings holdingsOf(const Capture& capture, const BlockSet& set, const std::stop_token& stop) {
    switch (set.kind) {
        case BlockSet::Kind::LiveAtPeak: return atPeak(capture, set.scope);
        case BlockSet::Kind::LiveAtTime: return holdingsAt(capture, set.range.begin, stop);
        case BlockSet::Kind::LeakedInRange: return leakedIn(capture, set.range);
        case BlockSet::Kind::Allocated: return everAllocated(capture);
        case BlockSet::Kind::LiveAtEnd: break;
    }
    return holdingsAt(capture, Block::kAlive, stop);
}

bool lacksAllocations(const Capture& capture, const Scope& scope, const Holdings& held) {
    std::vector<std::uint64_t> counted(capture.catalog.pools.size());
    std::vector<bool> elsewhere(counted.size());
    for (SiteIndex index = 1; index < held.size(); ++index) {
        const Site& site = capture.catalog.sites[index];
        counted[site.pool] += held[index].count;
        elsewhere[site.pool] = !site.isIn(scope);
    }
    return std::ranges::any_of(capture.overview.pools, [&](const PoolInfo& info) {
        const protocol::PoolDef& pool = info.definition;
        const bool inScope = counted[pool.id] != 0
                                 ? !elsewhere[pool.id]
                                 : Site{.pool = pool.id, .place = pool.device}.isIn(scope);
        return inScope && counted[pool.id] < info.totals.allocations;
    });
}

std::string caveatOf(const Capture& capture, const BlockSet& set, const Holdings& held) {
    const bool past = set.kind == BlockSet::Kind::LiveAtTime;
    if (capture.cutOff() && !(past && set.range.begin <= capture.horizon()))
        return "The capture breaks off at a gap, so this is the state before it.";
    const auto spoils = [&](const Gap& gap) {
        return gap.kind == Gap::Kind::Lost && !(past && set.range.begin < gap.range.begin);
    };
    if (std::ranges::any_of(capture.overview.gaps, spoils))
        return "The app dropped events, so these figures may be wrong.";
    if (set.kind == BlockSet::Kind::Allocated && lacksAllocations(capture, set.scope, held))
        return "Sites that held nothing at the end of a gap may lack their earlier allocations.";
    return "";
}

// What one site adds to its group.
struct Share {
    std::uint64_t key = 0;
    SiteIndex site = 0;
    std::uint64_t count = 0;
    std::uint64_t bytes = 0;
    bool lends = false;
};

std::uint64_t keyOf(const Catalog& catalog, const Site& site, Grouping grouping) {
    const StackIndex stack =
        grouping == Grouping::Label ? 0 : catalog.stackClasses[site.stack].first;
    const TextIndex label = grouping == Grouping::Stack ? 0 : site.label;
    return mixHash(mixHash(site.pool, stack), label);
}

// By group, then by site.
std::vector<Share> sharesOf(const Catalog& catalog, const Holdings& held, const BlockSet& set,
                            Grouping grouping) {
    std::vector<Share> shares;
    for (SiteIndex index = 1; index < held.size(); ++index) {
        const Holding& holding = held[index];
        const Site& site = catalog.sites[index];
        if (holding.count == 0 || !site.isIn(set.scope)) continue;
        const std::uint64_t lent = set.leavesOutLentBytes() ? holding.lentBytes : 0;
        if (lent != 0 && lent >= holding.bytes) continue;
        shares.push_back({keyOf(catalog, site, grouping), index, holding.count,
                          holding.bytes - lent, lent != 0});
    }
    std::ranges::stable_sort(shares, {}, &Share::key);
    return shares;
}

HolderGroup groupOf(const Catalog& catalog, std::span<const Share> shares) {
    const auto rankOf = [&](const Share& share) {
        return std::pair(share.bytes,
                         catalog.stackClasses[catalog.sites[share.site].stack].textHash);
    };
    const Site& largest = catalog.sites[std::ranges::max(shares, {}, rankOf).site];
    HolderGroup group{.key = shares.front().key,
                      .pool = largest.pool,
                      .poolName = catalog.poolName(largest.pool),
                      .label = catalog.texts[largest.label],
                      .stack = largest.stack};
    group.sites.reserve(shares.size());
    for (const Share& share : shares) {
        if (catalog.sites[share.site].label != largest.label) group.label.clear();
        group.count += share.count;
        group.bytes += share.bytes;
        group.unusedRest = group.unusedRest || share.lends;
        group.sites.push_back(share.site);
    }
    return group;
}

// Sorts small keys, and then moves each group once.
std::vector<HolderGroup> largestFirst(const Catalog& catalog, std::vector<HolderGroup> groups) {
    struct Rank {
        std::uint64_t bytes;
        std::uint64_t count;
        std::uint64_t stackHash;
        HolderGroup* group;
    };
    std::vector<Rank> ranks;
    ranks.reserve(groups.size());
    for (HolderGroup& group : groups)
        ranks.push_back(
            {group.bytes, group.count, catalog.stackClasses[group.stack].textHash, &group});
    std::ranges::sort(ranks, [](const Rank& a, const Rank& b) {
        return std::tie(b.bytes, b.count, a.stackHash, a.group->poolName, a.group->label) <
               std::tie(a.bytes, a.count, b.stackHash, b.group->poolName, b.group->label);
    });
    std::vector<HolderGroup> sorted;
    sorted.reserve(groups.size());
    for (const Rank& rank : ranks) sorted.push_back(std::move(*rank.group));
    return sorted;
}

}  // namespace

Holders findHolders(const Capture& capture, const BlockSet& set, Grouping grouping,
                    const std::stop_token& stop) {
    throwIfStopped(stop);
    if (set.kind == BlockSet::Kind::LiveAtTime && isBlindAt(capture, set.range.begin))
        return {.caveat = "This time lies in a gap, so what was alive then is not known."};
    const Holdings held = holdingsOf(capture, set, stop);
    const std::vector<Share> shares = sharesOf(capture.catalog, held, set, grouping);

    Holders holders{.caveat = caveatOf(capture, set, held)};
    for (auto first = shares.begin(); first != shares.end();) {
        throwIfStopped(stop);
        const auto last = std::find_if(first, shares.end(),
                                       [&](const Share& share) { return share.key != first->key; });
        const HolderGroup& group =
            holders.groups.emplace_back(groupOf(capture.catalog, {first, last}));
        holders.count += group.count;
        holders.bytes += group.bytes;
        first = last;
    }
    holders.groups = largestFirst(capture.catalog, std::move(holders.groups));
    return holders;
}

}  // namespace tidemark::server

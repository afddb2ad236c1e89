#include "server/query/groups.hpp"

#include "server/base/hash.hpp"
#include "server/query/columns.hpp"

namespace tidemark::server {

std::uint64_t groupKeyOf(const Catalog& catalog, const Share& share, Grouping grouping) {
    const Site& site = catalog.sites[share.site];
    const auto inPool = [&](bool byStack, TextIndex label) {
        const StackIndex stack = byStack ? catalog.stackClasses[site.stack].first : 0;
        return mixHash(mixHash(site.pool, stack), label);
    };
    switch (grouping) {
        case Grouping::StackAndLabel:
            return inPool(true, site.label) ^ (share.standing != nullptr ? share.standing->key : 0);
        case Grouping::Stack: return inPool(true, 0);
        case Grouping::Label: return inPool(false, site.label);
        case Grouping::Pool: return inPool(false, 0);
        case Grouping::Owner: return mixHash(0, site.owner);
        case Grouping::Zone: return mixHash(0, site.zone);
        case Grouping::Holder:
            return mixHash(0, std::hash<std::string>()(groupNameOf(catalog, share, grouping)));
        case Grouping::Thread: break;
    }
    return mixHash(0, share.thread);
}

std::string groupNameOf(const Catalog& catalog, const Share& share, Grouping grouping) {
    const Site& site = catalog.sites[share.site];
    if (grouping == Grouping::Owner) return catalog.texts[site.owner];
    if (grouping == Grouping::Zone) return catalog.texts[site.zone];
    if (grouping == Grouping::Pool) return catalog.poolName(site.pool);
    if (grouping == Grouping::Holder && share.standing != nullptr)
        return share.standing->lostUnder != 0 ? "(lost)" : share.standing->heldBy;
    if (grouping != Grouping::Thread || share.thread == 0) return "";
    // Threads often share a name.
    const protocol::ThreadDef& thread = catalog.threads[share.thread];
    const std::string id = std::to_string(thread.systemId);
    return thread.name.empty() ? "Thread " + id : thread.name + " (" + id + ")";
}

HolderGroup groupOf(const Catalog& catalog, std::span<const Share> shares, Grouping grouping) {
    const auto rankOf = [&](const Share& share) {
        return std::pair(share.bytes,
                         catalog.stackClasses[catalog.sites[share.site].stack].textHash);
    };
    const Site& largest = catalog.sites[std::ranges::max(shares, {}, rankOf).site];
    HolderGroup group{.key = groupKeyOf(catalog, shares.front(), grouping),
                      .pool = largest.pool,
                      .label = catalog.texts[largest.label],
                      .stack = largest.stack,
                      .name = groupNameOf(catalog, shares.front(), grouping),
                      .thread = shares.front().thread};
    group.sites.reserve(shares.size());
    for (const Share& share : shares) {
        const Site& site = catalog.sites[share.site];
        if (site.label != largest.label) group.label.clear();
        if (site.pool != largest.pool) group.pool = 0;
        group.count += share.count;
        group.bytes += share.bytes;
        group.unusedRest = group.unusedRest || share.lends;
        if (group.sites.empty() || group.sites.back() != share.site)
            group.sites.push_back(share.site);
    }
    if (grouping == Grouping::StackAndLabel && shares.front().standing != nullptr) {
        group.standing = static_cast<const Standing&>(*shares.front().standing);
        if (group.standing->verdict != Verdict::NeverFreed)
            for (const Share& share : shares)
                group.parts.push_back({share.site, share.standing->lostUnder});
    }
    group.poolName = catalog.poolName(group.pool);
    return group;
}

GroupSums::GroupSums(const Catalog& catalog, std::span<const Share> shares, Grouping grouping)
    : catalog_(catalog), shares_(shares), grouping_(grouping), next_(shares.size(), kNone) {
    std::vector<std::uint32_t> slots(std::bit_ceil(2 * shares.size()), kNone);  // by key
    sums_.reserve(shares.size());
    for (std::uint32_t index = 0; index < shares.size(); ++index) {
        const std::uint64_t key = groupKeyOf(catalog, shares[index], grouping);
        std::size_t slot = key & (slots.size() - 1);
        while (slots[slot] != kNone && sums_[slots[slot]].key != key)
            slot = (slot + 1) & (slots.size() - 1);
        if (slots[slot] == kNone) {
            slots[slot] = static_cast<std::uint32_t>(sums_.size());
            sums_.push_back({.key = key, .first = index, .last = index});
        }
        Sum& sum = sums_[slots[slot]];
        if (sum.first != index) next_[std::exchange(sum.last, index)] = index;
        sum.count += shares[index].count;
        sum.bytes += shares[index].bytes;
    }
}

// Groups that tie with the last wanted one all stay, since their order depends on their texts.
std::vector<UnlistedGroups> GroupSums::cutTo(const GroupLimit& limit) {
    if (sums_.size() <= limit.perPool) return {};
    using Rank = std::pair<std::uint64_t, std::uint64_t>;
    const auto rankOf = [&](const Sum& sum) {
        return limit.byCount ? Rank(sum.count, sum.bytes) : Rank(sum.bytes, sum.count);
    };
    const auto poolOf = [this](const Sum& sum) {
        return catalog_.sites[shares_[sum.first].site].pool;
    };
    std::vector<std::vector<Rank>> ranks(catalog_.pools.size());
    for (const Sum& sum : sums_) ranks[poolOf(sum)].push_back(rankOf(sum));
    std::vector<Rank> least(ranks.size());
    std::vector<UnlistedGroups> unlisted(ranks.size());
    for (PoolId pool = 0; pool < ranks.size(); ++pool) {
        if (ranks[pool].size() <= limit.perPool) continue;
        const auto nth = ranks[pool].begin() + static_cast<std::ptrdiff_t>(limit.perPool);
        std::ranges::nth_element(ranks[pool], nth, std::greater());
        least[pool] = *nth;
        unlisted[pool] = {pool, catalog_.poolName(pool)};
    }
    std::erase_if(sums_, [&](const Sum& sum) {
        const PoolId pool = poolOf(sum);
        if (rankOf(sum) >= least[pool]) return false;
        ++unlisted[pool].groups;
        unlisted[pool].count += sum.count;
        unlisted[pool].bytes += sum.bytes;
        return true;
    });
    std::erase_if(unlisted, [](const UnlistedGroups& rest) { return rest.groups == 0; });
    return unlisted;
}

std::vector<HolderGroup> GroupSums::describe(const std::stop_token& stop) const {
    std::vector<HolderGroup> groups;
    groups.reserve(sums_.size());
    std::vector<Share> members;
    for (const Sum& sum : sums_) {
        throwIfStopped(stop);
        members.clear();
        for (std::uint32_t index = sum.first; index != kNone; index = next_[index])
            members.push_back(shares_[index]);
        groups.push_back(groupOf(catalog_, members, grouping_));
    }
    return groups;
}

}  // namespace tidemark::server

#include "server/query/groups.hpp"

#include "server/query/columns.hpp"
#include "server/store/hash.hpp"

namespace tidemark::server {

std::uint64_t groupKeyOf(const Catalog& catalog, const Share& share, Grouping grouping) {
    const Site& site = catalog.sites[share.site];
    const auto inPool = [&](bool byStack, TextIndex label) {
        const StackIndex stack = byStack ? catalog.stackClasses[site.stack].first : 0;
        return mixHash(mixHash(site.pool, stack), label);
    };
    switch (grouping) {
        case Grouping::StackAndLabel: return inPool(true, site.label);
        case Grouping::Stack: return inPool(true, 0);
        case Grouping::Label: return inPool(false, site.label);
        case Grouping::Pool: return inPool(false, 0);
        case Grouping::Owner: return mixHash(0, site.owner);
        case Grouping::Zone: return mixHash(0, site.zone);
        case Grouping::Thread: break;
    }
    return mixHash(0, share.thread);
}

std::string groupNameOf(const Catalog& catalog, const Share& share, Grouping grouping) {
    const Site& site = catalog.sites[share.site];
    if (grouping == Grouping::Owner) return catalog.texts[site.owner];
    if (grouping == Grouping::Zone) return catalog.texts[site.zone];
    if (grouping == Grouping::Pool) return catalog.poolName(site.pool);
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
        group.sites.push_back(share.site);
    }
    group.poolName = catalog.poolName(group.pool);
    return group;
}

std::vector<HolderGroup> groupShares(const Catalog& catalog, std::span<const Share> shares,
                                     Grouping grouping, const std::stop_token& stop) {
    std::vector<std::pair<std::uint64_t, const Share*>> byKey;
    byKey.reserve(shares.size());
    for (const Share& share : shares)
        byKey.emplace_back(groupKeyOf(catalog, share, grouping), &share);
    std::sort(byKey.begin(), byKey.end());

    std::vector<HolderGroup> groups;
    std::vector<Share> members;
    for (std::size_t index = 0; index < byKey.size(); ++index) {
        members.push_back(*byKey[index].second);
        if (index + 1 < byKey.size() && byKey[index + 1].first == byKey[index].first) continue;
        throwIfStopped(stop);
        groups.push_back(groupOf(catalog, members, grouping));
        members.clear();
    }
    return groups;
}

}  // namespace tidemark::server

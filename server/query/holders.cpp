#include "server/query/holders.hpp"

#include "server/query/columns.hpp"
#include "server/query/groups.hpp"

namespace tidemark::server {
namespace {

// Sorts small keys, and then moves each group once.
std::vector<HolderGroup> largestFirst(const Catalog& catalog, std::vector<HolderGroup> groups) {
    struct Rank {
        std::uint64_t bytes;
        std::uint64_t count;
        std::uint64_t stackHash;
        PoolId pool;
        std::string_view label;
        HolderGroup* group;
    };
    std::vector<Rank> ranks;
    ranks.reserve(groups.size());
    for (HolderGroup& group : groups)
        ranks.push_back({group.bytes, group.count, catalog.stackClasses[group.stack].textHash,
                         group.pool, group.label, &group});
    std::ranges::sort(ranks, [](const Rank& a, const Rank& b) {
        if (a.bytes != b.bytes) return a.bytes > b.bytes;
        if (a.count != b.count) return a.count > b.count;
        if (a.stackHash != b.stackHash) return a.stackHash < b.stackHash;
        if (a.group->standing && a.group->standing != b.group->standing) {
            const auto textOf = [](const Standing& standing) {
                return std::tie(standing.verdict, standing.inCycle, standing.heldBy);
            };
            return textOf(*a.group->standing) < textOf(*b.group->standing);
        }
        if (const int order = a.pool == b.pool ? a.label.compare(b.label) : 0; order != 0)
            return order < 0;
        return std::tie(a.group->poolName, a.group->label, a.group->name) <
               std::tie(b.group->poolName, b.group->label, b.group->name);
    });
    std::vector<HolderGroup> sorted;
    sorted.reserve(groups.size());
    for (const Rank& rank : ranks) sorted.push_back(std::move(*rank.group));
    return sorted;
}

}  // namespace

Holders groupShares(const Capture& capture, std::span<const Share> shares, Grouping grouping,
                    const std::stop_token& stop, const GroupLimit& limit) {
    GroupSums sums(capture.catalog, shares, grouping);
    Holders holders{.unlisted = sums.cutTo(limit)};
    holders.groups = largestFirst(capture.catalog, sums.describe(stop));
    for (const Share& share : shares) {
        holders.count += share.count;
        holders.bytes += share.bytes;
    }
    return holders;
}

Holders findHolders(const Capture& capture, const BlockSet& set, Grouping grouping,
                    const std::stop_token& stop, const GroupLimit& limit) {
    Shares shares = findShares(capture, set, grouping, stop);
    Holders holders = groupShares(capture, shares.list, grouping, stop, limit);
    holders.caveat = std::move(shares.caveat);
    return holders;
}

}  // namespace tidemark::server

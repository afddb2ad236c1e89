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
        HolderGroup* group;
    };
    std::vector<Rank> ranks;
    ranks.reserve(groups.size());
    for (HolderGroup& group : groups)
        ranks.push_back(
            {group.bytes, group.count, catalog.stackClasses[group.stack].textHash, &group});
    std::ranges::sort(ranks, [](const Rank& a, const Rank& b) {
        return std::tie(b.bytes, b.count, a.stackHash, a.group->poolName, a.group->label,
                        a.group->name) < std::tie(a.bytes, a.count, b.stackHash, b.group->poolName,
                                                  b.group->label, b.group->name);
    });
    std::vector<HolderGroup> sorted;
    sorted.reserve(groups.size());
    for (const Rank& rank : ranks) sorted.push_back(std::move(*rank.group));
    return sorted;
}

}  // namespace

Holders findHolders(const Capture& capture, const BlockSet& set, Grouping grouping,
                    const std::stop_token& stop) {
    Shares shares = findShares(capture, set, grouping == Grouping::Thread, stop);
    Holders holders{.groups = largestFirst(
                        capture.catalog, groupShares(capture.catalog, shares.list, grouping, stop)),
                    .caveat = std::move(shares.caveat)};
    for (const HolderGroup& group : holders.groups) {
        holders.count += group.count;
        holders.bytes += group.bytes;
    }
    return holders;
}

}  // namespace tidemark::server

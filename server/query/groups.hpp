// Gathers shares by a Grouping.
#pragma once

#include "server/query/shares.hpp"

namespace tidemark::server {

std::uint64_t groupKeyOf(const Catalog& catalog, const Share& share, Grouping grouping);
// As in HolderGroup.
std::string groupNameOf(const Catalog& catalog, const Share& share, Grouping grouping);
// `shares` have one key, and are by site.
HolderGroup groupOf(const Catalog& catalog, std::span<const Share> shares, Grouping grouping);
// `shares` are by site. Where they have standings, groups by stack and label keep those apart.
Holders groupShares(const Capture& capture, std::span<const Share> shares, Grouping grouping,
                    const std::stop_token& stop = {}, const GroupLimit& limit = {});

// Sums shares by group first, so that only the groups that are wanted need be described.
class GroupSums {
public:
    // `shares` are by site, and outlive this.
    GroupSums(const Catalog& catalog, std::span<const Share> shares, Grouping grouping);

    std::vector<UnlistedGroups> cutTo(const GroupLimit& limit);
    // In no order.
    std::vector<HolderGroup> describe(const std::stop_token& stop) const;

private:
    static constexpr std::uint32_t kNone = ~std::uint32_t{0};

    struct Sum {
        std::uint64_t key = 0;
        std::uint64_t count = 0;
        std::uint64_t bytes = 0;
        std::uint32_t first = 0;  // of its shares
        std::uint32_t last = 0;
    };

    const Catalog& catalog_;
    std::span<const Share> shares_;
    Grouping grouping_;
    std::vector<Sum> sums_;
    std::vector<std::uint32_t> next_;  // by share: the next of its group
};

}  // namespace tidemark::server

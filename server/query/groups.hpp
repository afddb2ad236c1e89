// Gathers shares by a Grouping.
#pragma once

#include "server/query/shares.hpp"

namespace tidemark::server {

std::uint64_t groupKeyOf(const Catalog& catalog, const Share& share, Grouping grouping);
// As in HolderGroup.
std::string groupNameOf(const Catalog& catalog, const Share& share, Grouping grouping);
// `shares` have one key, and are by site.
HolderGroup groupOf(const Catalog& catalog, std::span<const Share> shares, Grouping grouping);
// By key.
std::vector<HolderGroup> groupShares(const Catalog& catalog, std::span<const Share> shares,
                                     Grouping grouping, const std::stop_token& stop);

}  // namespace tidemark::server

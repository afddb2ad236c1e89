// Gathers shares by a Grouping, and ranks the groups. Only those that are listed get a HolderGroup.
#pragma once

#include "server/query/shares.hpp"

namespace tidemark::server {

// Some shares, by site. It refers to what it is made from.
class ShareList {
public:
    ShareList(const std::vector<Share>& all) : all_(all), size_(all.size()) {}
    // `chosen` has places in `all`, in order.
    ShareList(const std::vector<Share>& all, std::span<const std::uint32_t> chosen)
        : all_(all), chosen_(chosen), size_(chosen.size()) {}

    std::size_t size() const { return size_; }
    const Share& operator[](std::size_t index) const {
        return all_[chosen_.empty() ? index : chosen_[index]];
    }

private:
    std::span<const Share> all_;
    std::span<const std::uint32_t> chosen_;
    std::size_t size_;
};

std::uint64_t groupKeyOf(const Catalog& catalog, const Share& share, Grouping grouping);
// As in HolderGroup.
std::string groupNameOf(const Catalog& catalog, const Share& share, Grouping grouping);
// `shares` have one key, and are by site.
HolderGroup groupOf(const Catalog& catalog, std::span<const Share> shares, Grouping grouping);

// Where shares have standings, groups by stack and label keep those apart unless `byStanding` is
// false, and are in the order of Leaks::leaked.
Holders groupShares(const Capture& capture, const ShareList& shares, Grouping grouping,
                    const std::stop_token& stop = {}, const GroupLimit& limit = {},
                    bool byStanding = true);
// With their caveat.
Holders holdersOf(const Capture& capture, const Shares& shares, Grouping grouping,
                  const std::stop_token& stop = {}, const GroupLimit& limit = {});

}  // namespace tidemark::server

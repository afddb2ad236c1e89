// Tells which variables lead to a block that no single one holds.
#pragma once

#include "server/host/scan/dominators.hpp"

namespace tidemark::server {

class SharedBlocks {
public:
    // The nodes of up to three variables, the main one first. With three, there may be more.
    using Owners = std::vector<Node>;

    SharedBlocks(const HeapGraph& graph, const Dominators& dominators);

    // For a block whose dominator is 0. Blocks with the same owners have the same index.
    std::uint32_t ownersIndexOf(Rank rank) const { return indexes_[rank]; }
    const Owners& owners(std::uint32_t index) const { return sets_[index]; }

private:
    std::uint32_t indexOf(Owners owners);
    std::uint32_t join(std::uint32_t have, std::uint32_t more);

    LargeVector<std::uint32_t> indexes_;  // by rank
    std::vector<Owners> sets_;
    std::map<Owners, std::uint32_t> indexesBySet_;
    std::map<std::pair<std::uint32_t, std::uint32_t>, std::uint32_t> joins_;
};

}  // namespace tidemark::server

// Settles which bytes of a parent pool are taken up by its children's blocks.
#pragma once

#include "server/query/live_blocks.hpp"

namespace tidemark::server {

using Holdings = std::vector<protocol::Holding>;  // by site

// A child block may span several of its parent's, while its site names only the first. This moves
// what a site cannot have lent to the pool's other sites, so that the sums stay exact.
void spreadExcess(const Catalog& catalog, Holdings& held);

// Shares out what sites have lent among their blocks: by address, as far as that explains it.
class BlockLending {
public:
    BlockLending(const Catalog& catalog, const Holdings& held, const LiveBlocks& live);

    // To be asked once for each block.
    std::uint64_t lentBy(const Block& block);

private:
    std::vector<std::uint64_t> unexplained_;  // by site
    std::unordered_map<BlockId, std::uint64_t> explained_;
};

}  // namespace tidemark::server

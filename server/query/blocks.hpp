// Single blocks: for lifetime bars and for details.
#pragma once

#include <functional>

#include "server/model/block.hpp"
#include "server/query/holders.hpp"

namespace tidemark::server {

struct LifetimeBar {
    Block block;
    int lane = 0;
};

struct Lifetimes {
    std::vector<LifetimeBar> bars;         // those in one lane do not overlap
    std::uint64_t blocksInView = 0;        // shown or not
    bool blocksInViewExact = true;         // else it is an upper bound
    std::vector<std::uint64_t> restBytes;  // by column: live at its end, in blocks not shown
};

// The blocks that matter most in view, by bytes x time, packed into lanes. No one site fills all
// the lanes while others wait. Blocks of the `preferred` sites (sorted) are placed first.
Lifetimes findLifetimes(const Capture& capture, const Viewport& view, int lanes,
                        const std::vector<SiteIndex>& preferred, const std::stop_token& stop = {});
// The same, of the blocks that pass `filter`. Those `pinned` that are in view get a bar first.
Lifetimes findLifetimes(const Capture& capture, const Viewport& view, int lanes,
                        const std::vector<SiteIndex>& preferred, const Filter& filter,
                        const std::vector<Block>& pinned, const std::stop_token& stop = {});

// The largest `limit` blocks of `set` that come from `sites` (sorted), largest first, then oldest.
// If there is an `accepts`, only the blocks that it accepts count.
using BlockTest = std::function<bool(const Block&)>;
std::vector<Block> listBlocks(const Capture& capture, const BlockSet& set,
                              const std::vector<SiteIndex>& sites, std::size_t limit,
                              const std::stop_token& stop = {}, const BlockTest& accepts = {});

// All that the capture knows of one block.
std::optional<Block> findBlock(const Capture& capture, BlockId id,
                               const std::stop_token& stop = {});

}  // namespace tidemark::server

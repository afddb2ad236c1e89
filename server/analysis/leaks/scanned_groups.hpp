// A call site's blocks can have several holders and verdicts. These queries are about one group of
// them, as a list of leaks or a tree of holders has it.
#pragma once

#include "server/analysis/leaks/holder_tree.hpp"

namespace tidemark::server {

// Where a group's figures come from.
struct ScanPlace {
    ScanPtr scan;             // null for a group of findLeaks() or findHolders()
    HolderNumber holder = 0;  // if not 0, the group has only this holder's blocks
    bool deep = false;        // and those of the holders below it
};

// The scan as if it had found only the blocks that pass the filter's text and pools. Holders keep
// their numbers, and may be empty. The copy has the sums, but does not tell of single blocks.
ScanPtr narrowedTo(const Capture& capture, const ScanPtr& scan, const Filter& filter);

// All that would go with a holder. Its stack is that of the site with the most bytes.
HolderGroup groupUnder(const Capture& capture, const PointerScan& scan, const HolderNode& holder);

// For a block that was live when `scan` was made. With no scan, it is for a block that is live at
// the end, and gives what findLeaks() does.
Standing standingOf(const Capture& capture, const ScanPtr& scan, const Block& block);

// As listBlocks(), but without the blocks of the group's sites that belong to other groups.
std::vector<Block> listBlocksOf(const Capture& capture, BlockSet set, const HolderGroup& group,
                                const ScanPlace& place, std::size_t limit,
                                const std::stop_token& stop = {});

// The path to `place.holder`, or else to the holder that has the most bytes of a group with a
// standing. Nothing if no scan has the group's blocks.
std::optional<BlockPath> pathTo(const Capture& capture, const HolderGroup& group,
                                const ScanPlace& place);

}  // namespace tidemark::server

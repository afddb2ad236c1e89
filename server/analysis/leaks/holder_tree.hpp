// What holds the memory, as a pointer scan found it: the tree of holders, the path to one block,
// and the fate of the blocks of some sites.
#pragma once

#include "server/query/blocks.hpp"
#include "server/query/pointer_scans.hpp"

namespace tidemark::server {

struct HolderNode {
    HolderNumber number = 0;  // its place in HolderTree::nodes
    HolderNumber parent = 0;
    std::uint64_t key = 0;  // the same for this path of names in other scans
    Verdict verdict = Verdict::Reachable;
    bool inCycle = false;
    std::string name;  // as nameOfHolder() gives it
    // For a holder at the top, where the pointer is: "a global variable of app".
    std::string where;
    // 0 for a variable or a member. Else the holder is itself blocks, which this site allocated.
    SiteIndex site = 0;
    // All that would go with it.
    std::uint64_t count = 0;
    std::uint64_t bytes = 0;
    // The part that is in none of its children.
    std::uint64_t selfCount = 0;
    std::uint64_t selfBytes = 0;
    std::vector<HolderNumber> children;  // largest first
};

struct HolderTree {
    ScanPtr scan;  // null if there is none, and then there is only an empty root
    // The root is first. It has the reachable holders as its children, and their sums.
    std::vector<HolderNode> nodes;
    // The holders that group lost blocks, largest first. They are no children of the root.
    std::vector<HolderNumber> lost;
    std::uint64_t lostCount = 0;
    std::uint64_t lostBytes = 0;
};

// Give it holderScanOf(capture) for the scan that describes the program.
HolderTree buildHolderTree(const Capture& capture, ScanPtr scan, const std::stop_token& stop = {});

// The holders that are worth a line each in a flat list, largest first. A holder that only passes
// nearly all of its bytes on to a member gives way to that member, and blocks that nothing names
// are listed only at the top.
std::vector<const HolderNode*> mainHolders(const HolderTree& tree);

// By number: whether a holder is `holder` or, with `deep`, lies below it.
std::vector<bool> holdersUnder(const PointerScan& scan, HolderNumber holder, bool deep);

// The blocks that a holder has, by the stack and label that allocated them. With `deep`, those of
// the holders below it count too.
Holders sitesUnder(const Capture& capture, const PointerScan& scan, HolderNumber holder, bool deep,
                   const GroupLimit& limit = {});

struct BlockPath {
    Standing standing;
    ScanPtr scan;  // that the path is from
    // From a root down to the block's own holder. They have no `key`, children or self sums. A
    // lost block has the one holder that groups it.
    std::vector<HolderNode> holders;
};

// `holder` is not 0.
BlockPath pathToHolder(const Capture& capture, const ScanPtr& scan, HolderNumber holder);

// The scan at exit judges a block that was never freed, and the path of a reachable block is that
// from before tear-down. Nothing if no scan has the block. `block` is as findBlock() gives it.
std::optional<BlockPath> pathTo(const Capture& capture, const Block& block);

struct Fate {
    std::uint64_t lostBytes = 0;  // directly or not
    std::uint64_t heldBytes = 0;
    std::string holder;  // that holds the most of them, as in Standing::heldBy
    std::uint64_t holderBytes = 0;
    ScanPtr scan;
};

// From the scan in which `sites` have the most bytes, so that a cache which a destructor frees is
// still named. Nothing if no scan has a block of theirs.
std::optional<Fate> fateOf(const Capture& capture, const std::vector<SiteIndex>& sites);

}  // namespace tidemark::server

// Holders as a tree. A flame graph is the top-down one, drawn.
//
// The BlockSet chooses the figure: a live kind for bytes live, Allocated or AllocatedInRange for
// bytes allocated and count, Temporary or TemporaryInRange for temporaries.
//
// Recursion is folded, as folded_paths.hpp tells, so stacks that differ only in its depth share
// their nodes. The mark of a stack that is not whole is its outermost level.
#pragma once

#include <functional>

#include "server/query/holders.hpp"
#include "server/query/overview.hpp"

namespace tidemark::server {

struct TreeOptions {
    // By stack, the levels are frames, with the label innermost for StackAndLabel. By owner, they
    // are the parts of its path. The other groupings have one level.
    Grouping grouping = Grouping::Stack;
    bool bottomUp = false;  // the innermost level comes first
    bool byCount = false;   // orders children by count, not bytes
    bool byLine = false;    // keeps the lines of one function apart
    // Frames to leave out, unless a stack has no others. Asked once for each distinct frame.
    std::function<bool(const SourceFrame&)> hides;
};

struct TreeNode {
    std::uint64_t key = 0;  // the same for this path in later snapshots and other block sets
    std::uint32_t parent = 0;
    std::uint32_t depth = 0;  // 0 for the root
    std::uint32_t frame = 0;  // in Tree::frames
    // Its children lie side by side, largest first; ties in an order that depends on text only.
    std::uint32_t firstChild = 0;
    std::uint32_t children = 0;
    // Its own sites and its descendants', in Tree::sites.
    std::uint32_t firstSite = 0;
    std::uint32_t sites = 0;
    ThreadIndex thread = 0;  // when grouped by thread
    // The most frames of one stack that it stands for, and whether its stacks differ in that.
    std::uint32_t repeats = 1;
    bool repeatsVary = false;
    std::uint64_t count = 0;
    std::uint64_t bytes = 0;
    // The part that is in none of its children.
    std::uint64_t selfCount = 0;
    std::uint64_t selfBytes = 0;
};

struct Tree {
    std::vector<TreeNode> nodes;  // the root is first, and has the sums
    // A level that is no frame has only `function`: its name, or such as "(no owner)". Unless
    // `byLine`, a function's line is 0.
    std::vector<SourceFrame> frames;
    std::vector<SiteIndex> sites;
    std::string caveat;  // as in Holders

    std::span<const TreeNode> childrenOf(const TreeNode& node) const {
        return std::span(nodes).subspan(node.firstChild, node.children);
    }
    std::vector<SiteIndex> sitesOf(const TreeNode& node) const;  // sorted
};

// " ×80" or " up to ×80", to follow the node's name. It is empty if nothing was folded.
std::string repeatsInWords(const TreeNode& node);

Tree buildTree(const Capture& capture, const BlockSet& set, const TreeOptions& options,
               const std::stop_token& stop = {});

}  // namespace tidemark::server

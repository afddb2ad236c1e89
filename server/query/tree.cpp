// With the paths sorted, each node is a run of them, and its children are that run's parts.
#include "server/query/tree.hpp"

#include "server/base/hash.hpp"
#include "server/query/columns.hpp"
#include "server/query/tree_paths.hpp"

namespace tidemark::server {
namespace {

using Level = TreePaths::Level;

struct Path {
    std::span<const Level> levels;
    const Share* share = nullptr;
};

// They point into `levels`.
std::vector<Path> sortedPaths(const std::vector<Share>& shares, TreePaths& source,
                              std::vector<Level>& levels, const std::stop_token& stop) {
    std::vector<std::size_t> ends;
    ends.reserve(shares.size());
    for (const Share& share : shares) {
        throwIfStopped(stop);
        source.append(share, levels);
        ends.push_back(levels.size());
    }
    std::vector<Path> paths(shares.size());
    for (std::size_t index = 0, begin = 0; index < paths.size(); begin = ends[index++])
        paths[index] = {std::span(levels).subspan(begin, ends[index] - begin), &shares[index]};
    std::ranges::stable_sort(paths, [](const Path& a, const Path& b) {
        return std::ranges::lexicographical_compare(a.levels, b.levels);
    });
    return paths;
}

void addShare(TreeNode& node, const Share& share) {
    ++node.sites;
    node.count += share.count;
    node.bytes += share.bytes;
}

void addChildren(std::vector<TreeNode>& nodes, std::uint32_t index, std::span<const Path> paths,
                 const TreePaths& source) {
    TreeNode parent = nodes[index];
    parent.firstChild = static_cast<std::uint32_t>(nodes.size());
    for (std::uint32_t place = parent.firstSite; place < parent.firstSite + parent.sites; ++place) {
        const auto& [levels, share] = paths[place];
        if (levels.size() == parent.depth) {
            parent.selfCount += share->count;
            parent.selfBytes += share->bytes;
            continue;
        }
        const Level level = levels[parent.depth];
        if (parent.children == 0 || nodes.back().frame != level) {
            ++parent.children;
            nodes.push_back({.key = mixHash(parent.key, source.hashOf(level)),
                             .parent = index,
                             .depth = parent.depth + 1,
                             .frame = level,
                             .firstSite = place,
                             .thread = share->thread});
        }
        addShare(nodes.back(), *share);
    }
    nodes[index] = parent;
}

void sortSiblings(std::span<TreeNode> siblings, bool byCount) {
    std::ranges::sort(siblings, std::greater(), [byCount](const TreeNode& node) {
        return std::tuple(byCount ? node.count : node.bytes, node.bytes, node.count, node.key);
    });
}

}  // namespace

std::vector<SiteIndex> Tree::sitesOf(const TreeNode& node) const {
    const auto own = std::span(sites).subspan(node.firstSite, node.sites);
    std::vector<SiteIndex> sorted(own.begin(), own.end());
    std::ranges::sort(sorted);
    sorted.erase(std::unique(sorted.begin(), sorted.end()), sorted.end());
    return sorted;
}

Tree buildTree(const Capture& capture, const BlockSet& set, const TreeOptions& options,
               const std::stop_token& stop) {
    const Shares shares = findShares(capture, set, options.grouping, stop);
    Tree tree{.nodes = {TreeNode{}}, .caveat = shares.caveat};
    TreePaths source(capture.catalog, options, tree.frames);
    std::vector<Level> levels;
    const std::vector<Path> paths = sortedPaths(shares.list, source, levels, stop);
    for (const Path& path : paths) {
        addShare(tree.nodes.front(), *path.share);
        tree.sites.push_back(path.share->site);
    }
    for (std::uint32_t index = 0; index < tree.nodes.size(); ++index) {
        throwIfStopped(stop);
        addChildren(tree.nodes, index, paths, source);
        sortSiblings(std::span(tree.nodes).subspan(tree.nodes[index].firstChild), options.byCount);
    }
    return tree;
}

}  // namespace tidemark::server

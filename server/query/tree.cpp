#include "server/query/tree.hpp"

#include "server/base/hash.hpp"
#include "server/query/columns.hpp"
#include "server/query/frame_names.hpp"
#include "server/query/path_trie.hpp"
#include "server/query/tree_paths.hpp"

namespace tidemark::server {
namespace {

// Stacks share their outer frames and not their inner ones, so a bottom-up tree can have a node for
// each frame of each stack. Past this many it shows only the inner frames, but no fewer than 64.
constexpr std::uint64_t kMostBottomUpNodes = 2'000'000;
constexpr std::uint32_t kLeastBottomUpDepth = 64;

// The shape of a tree, before its nodes have their sums and their order.
class TreeShape {
public:
    using Path = TreePaths::Path;

    explicit TreeShape(TreePaths& source) : source_(source), paths_(source.paths()) {}

    // These give the node at which each path ends.
    std::vector<PathTrie::Index> addTopDown(std::vector<Path> paths) {
        std::vector<PathTrie::Index> nodeOf(paths_.size());
        std::vector<Path> unknown;
        for (Path& end : paths) {
            for (Path path = end; path != 0 && nodeOf[path] == 0; path = paths_[path].outer)
                unknown.push_back(path);
            for (; !unknown.empty(); unknown.pop_back()) {
                const FoldedPaths::Step& step = paths_[unknown.back()];
                nodeOf[unknown.back()] = add(nodeOf[step.outer], step.level, step.repeats);
            }
            end = nodeOf[end];
        }
        return paths;
    }

    std::vector<PathTrie::Index> addBottomUp(std::vector<Path> paths, const std::stop_token& stop) {
        const std::uint32_t limit = bottomUpDepth(paths);
        for (Path& end : paths) {
            throwIfStopped(stop);
            PathTrie::Index node = 0;
            Path path = end;
            for (std::uint32_t depth = 0; path != 0 && depth < limit; ++depth) {
                node = add(node, paths_[path].level, paths_[path].repeats);
                path = paths_[path].outer;
            }
            end = path == 0 ? node : add(node, source_.named("(more callers)"), 1);
        }
        return paths;
    }

    struct Repeats {
        std::uint32_t fewest = 1;
        std::uint32_t most = 1;
    };

    PathTrie trie;
    std::vector<Repeats> repeats{Repeats{}};  // by node

private:
    PathTrie::Index add(PathTrie::Index parent, TreePaths::Level level, std::uint32_t times) {
        const PathTrie::Index node = trie.childOf(parent, level);
        if (node == repeats.size()) repeats.push_back({times, times});
        repeats[node] = {std::min(repeats[node].fewest, times),
                         std::max(repeats[node].most, times)};
        return node;
    }

    std::uint32_t bottomUpDepth(const std::vector<Path>& paths) const {
        std::uint32_t limit = 4 * protocol::kMaxFrames;
        for (; limit > kLeastBottomUpDepth; limit /= 2) {
            std::uint64_t nodes = 0;
            for (const Path path : paths) nodes += std::min(paths_[path].depth, limit);
            if (nodes <= kMostBottomUpNodes) break;
        }
        return limit;
    }

    TreePaths& source_;
    const FoldedPaths& paths_;
};

struct TreeSums {
    std::uint64_t count = 0;
    std::uint64_t bytes = 0;
    std::uint32_t sites = 0;
    ThreadIndex thread = 0;
};

// By node of the trie, with its descendants.
std::vector<TreeSums> sumsByNode(const PathTrie& trie, const std::vector<Share>& shares,
                                 const std::vector<PathTrie::Index>& ends) {
    std::vector<TreeSums> sums(trie.size());
    const auto add = [](TreeSums& to, const TreeSums& more) {
        to = {to.count + more.count, to.bytes + more.bytes, to.sites + more.sites,
              to.sites == 0 ? more.thread : to.thread};
    };
    for (std::size_t index = 0; index < shares.size(); ++index)
        add(sums[ends[index]], {shares[index].count, shares[index].bytes, 1, shares[index].thread});
    for (PathTrie::Index node = trie.size() - 1; node > 0; --node)
        add(sums[trie[node].parent], sums[node]);
    return sums;
}

// Appends the children of nodes[index]. Until a node's own turn, `firstChild` is its trie node.
void addChildren(std::vector<TreeNode>& nodes, std::uint32_t index, const TreeShape& shape,
                 const std::vector<TreeSums>& sums, const TreePaths& source) {
    TreeNode parent = nodes[index];
    const PathTrie::Index own =
        std::exchange(parent.firstChild, static_cast<std::uint32_t>(nodes.size()));
    parent.selfCount = parent.count;
    parent.selfBytes = parent.bytes;
    // Its own sites come first, so its children's are handed out from the end.
    std::uint32_t nextSite = parent.firstSite + parent.sites;
    for (auto child = shape.trie[own].firstChild; child != 0;
         child = shape.trie[child].nextSibling) {
        const TreePaths::Level level = shape.trie[child].level;
        const TreeSums& sum = sums[child];
        nextSite -= sum.sites;
        nodes.push_back({.key = mixHash(parent.key, source.hashOf(level)),
                         .parent = index,
                         .depth = parent.depth + 1,
                         .frame = level,
                         .firstChild = child,
                         .firstSite = nextSite,
                         .sites = sum.sites,
                         .thread = sum.thread,
                         .repeats = shape.repeats[child].most,
                         .repeatsVary = shape.repeats[child].fewest != shape.repeats[child].most,
                         .count = sum.count,
                         .bytes = sum.bytes});
        ++parent.children;
        parent.selfCount -= sum.count;
        parent.selfBytes -= sum.bytes;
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

std::string repeatsInWords(const TreeNode& node) {
    return repeatsInWords(node.repeats, node.repeatsVary);
}

Tree buildTree(const Capture& capture, const BlockSet& set, const TreeOptions& options,
               const std::stop_token& stop) {
    const Shares shares = findShares(capture, set, options.grouping, stop);
    Tree tree{.caveat = shares.caveat};
    TreePaths source(capture, options, tree.frames);
    std::vector<TreePaths::Path> paths;
    paths.reserve(shares.list.size());
    for (const Share& share : shares.list) {
        throwIfStopped(stop);
        paths.push_back(source.pathOf(share));
    }
    TreeShape shape(source);
    const std::vector<PathTrie::Index> ends = options.bottomUp
                                                  ? shape.addBottomUp(std::move(paths), stop)
                                                  : shape.addTopDown(std::move(paths));
    const std::vector<TreeSums> sums = sumsByNode(shape.trie, shares.list, ends);

    tree.nodes.reserve(shape.trie.size());
    tree.nodes.push_back({.sites = sums[0].sites, .count = sums[0].count, .bytes = sums[0].bytes});
    std::vector<std::uint32_t> nextSite(shape.trie.size());  // by node of the trie
    for (std::uint32_t index = 0; index < tree.nodes.size(); ++index) {
        throwIfStopped(stop);
        nextSite[tree.nodes[index].firstChild] = tree.nodes[index].firstSite;
        addChildren(tree.nodes, index, shape, sums, source);
        sortSiblings(std::span(tree.nodes).subspan(tree.nodes[index].firstChild), options.byCount);
    }
    tree.sites.resize(ends.size());
    for (std::size_t index = 0; index < ends.size(); ++index)
        tree.sites[nextSite[ends[index]]++] = shares.list[index].site;
    return tree;
}

}  // namespace tidemark::server

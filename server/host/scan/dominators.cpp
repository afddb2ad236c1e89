// The Semi-NCA algorithm (Georgiadis, 2005), with no recursion: a list can be millions long.
#include "server/host/scan/dominators.hpp"

#include <algorithm>
#include <numeric>

namespace tidemark::server {
namespace {

constexpr Rank kRanksPerProgress = 1 << 18;
constexpr std::uint32_t kEdgesAhead = 16;

}  // namespace

// By rank, without the node's parent in the search. In a heap that is nearly a tree, few are left.
struct Dominators::Predecessors {
    LargeVector<std::uint32_t> firsts;
    LargeVector<Rank> sources;
};

Dominators::Dominators(const HeapGraph& graph, ScanProgress progress)
    : graph_(graph), progress_(std::move(progress)) {
    nodes_.reserve(graph.nodeCount() + graph.mappings.size() + 8);
    parents_.reserve(nodes_.capacity());
    ranks_.reserve(nodes_.capacity());
}

[[gnu::always_inline]] inline void Dominators::prefetchNode(Node node) const {
    __builtin_prefetch(&ranks_[node]);
    __builtin_prefetch(&graph_.firstEdges[node]);
}

void Dominators::addRoots(const std::vector<Node>& roots) {
    struct Visit {
        Rank rank;
        std::uint32_t nextEdge;
        std::uint32_t endEdge;
    };
    ranks_.resize(graph_.nodeCount());
    groupStarts_.push_back(endRank());
    LargeVector<Visit> path;
    const auto visit = [&](Node node, Rank parent) {
        if (ranks_[node] != 0) return;
        if (endRank() % kRanksPerProgress == 0) progress_(0.5 * endRank() / graph_.nodeCount());
        ranks_[node] = endRank();
        const std::uint32_t first = graph_.firstEdges[node];
        const std::uint32_t end = graph_.firstEdges[node + 1];
        if (first != end) path.push_back({endRank(), first, end});
        for (std::uint32_t edge = first; edge < std::min(end, first + kEdgesAhead); ++edge)
            prefetchNode(graph_.edges[edge].target);
        nodes_.push_back(node);
        parents_.push_back(parent);
    };
    for (const Node root : roots)
        for (visit(root, 0); !path.empty();) {
            const Visit from = path.back();
            if (++path.back().nextEdge == from.endEdge) path.pop_back();
            if (from.endEdge - from.nextEdge > kEdgesAhead) {
                const Edge* const next = &graph_.edges[from.nextEdge];
                prefetchNode(next[kEdgesAhead].target);
                __builtin_prefetch(graph_.edges.data() +
                                   graph_.firstEdges[next[kEdgesAhead / 2].target]);
            }
            visit(graph_.edges[from.nextEdge].target, from.rank);
        }
}

Rank Dominators::groupStartOf(Rank rank) const {
    return std::ranges::upper_bound(groupStarts_, rank)[-1];
}

Dominators::Predecessors Dominators::findPredecessors() const {
    // In the order of nodes, which reads the edges from first to last.
    const auto forEachOtherEdge = [this](const auto& visit) {
        for (Node node = 0; node < graph_.nodeCount(); ++node) {
            const Rank source = ranks_[node];
            if (source == 0) continue;
            for (const Edge& edge : graph_.edgesOf(node)) {
                const auto ahead = [&](std::ptrdiff_t edges) {
                    return std::min(&edge + edges, &graph_.edges.back())->target;
                };
                __builtin_prefetch(&ranks_[ahead(2 * kEdgesAhead)]);
                __builtin_prefetch(&parents_[ranks_[ahead(kEdgesAhead)]]);
                if (const Rank target = ranks_[edge.target];
                    parents_[target] != source && leadsTo(source, target))
                    visit(source, target);
            }
        }
    };
    Predecessors found;
    forEachOtherEdge([&](Rank /*source*/, Rank target) {
        found.firsts.resize(endRank() + 1);
        ++found.firsts[target];
    });
    if (found.firsts.empty()) return found;
    std::inclusive_scan(found.firsts.begin(), found.firsts.end(), found.firsts.begin());
    found.sources.resize(found.firsts.back());
    forEachOtherEdge(
        [&](Rank source, Rank target) { found.sources[--found.firsts[target]] = source; });
    return found;
}

LargeVector<Rank> Dominators::findSemidominators(Predecessors predecessors) const {
    // For a node that is done: an ancestor, and the lowest semidominator from the node up to there.
    struct Link {
        Rank ancestor;
        Rank lowest;
    };

    LargeVector<Link> links(endRank());
    std::vector<Rank> path;
    const auto lowestAbove = [&](Rank start, Rank current) {
        for (Rank rank = start; links[rank].ancestor > current; rank = links[rank].ancestor)
            path.push_back(rank);
        for (; !path.empty(); path.pop_back()) {
            Link& link = links[path.back()];
            const Link above = links[link.ancestor];
            link = {above.ancestor, std::min(link.lowest, above.lowest)};
        }
        return links[start].lowest;
    };
    // Each takes the place of an offset that is not needed again.
    LargeVector<Rank>& semidominators = predecessors.firsts;
    std::uint32_t end = predecessors.firsts.back();
    for (Rank rank = endRank() - 1; rank > 0; --rank) {
        if (rank % kRanksPerProgress == 0) progress_(1 - 0.5 * rank / endRank());
        Rank lowest = parents_[rank];
        for (; end > predecessors.firsts[rank]; --end) {
            const Rank source = predecessors.sources[end - 1];
            lowest = std::min(lowest, source <= rank ? source : lowestAbove(source, rank));
        }
        links[rank] = {parents_[rank], lowest};
        semidominators[rank] = lowest;
    }
    return std::move(semidominators);
}

void Dominators::finish() {
    Predecessors predecessors = findPredecessors();
    if (predecessors.sources.empty()) return;
    const LargeVector<Rank> semidominators = findSemidominators(std::move(predecessors));
    // A jump leads far up the dominator tree, so that a deep one takes logarithmic time to climb.
    struct Jump {
        Rank target;
        std::uint32_t depth;
    };
    LargeVector<Jump> jumps(endRank());
    for (Rank rank = 1; rank < endRank(); ++rank) {
        Rank above = parents_[rank];
        while (above > semidominators[rank])
            above =
                jumps[above].target > semidominators[rank] ? jumps[above].target : parents_[above];
        parents_[rank] = above;
        const Jump& near = jumps[above];
        const Jump& far = jumps[near.target];
        const bool areEquallyLong = near.depth - far.depth == far.depth - jumps[far.target].depth;
        jumps[rank] = {areEquallyLong ? far.target : above, near.depth + 1};
    }
}

}  // namespace tidemark::server

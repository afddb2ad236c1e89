// Finds the nodes that roots reach, and for each the nearest node that every path to it passes.
#pragma once

#include "server/host/scan/heap_graph.hpp"
#include "server/host/scan/scan_failure.hpp"

namespace tidemark::server {

// A reached node's place in the depth-first order, from 1. A dominator has a lower one than what it
// dominates. 0 stands for all roots together.
using Rank = std::uint32_t;

class Dominators {
public:
    // Nodes may be added to `graph` between the calls of addRoots().
    Dominators(const HeapGraph& graph, ScanProgress progress);

    // These roots get what no earlier ones have reached. Their pointers to the rest do not count.
    void addRoots(const std::vector<Node>& roots);
    // Call it once, after the last roots.
    void finish();

    bool isReached(Node node) const { return ranks_[node] != 0; }
    Rank rankOf(Node node) const { return ranks_[node]; }
    Rank endRank() const { return static_cast<Rank>(nodes_.size()); }
    Node nodeAt(Rank rank) const { return nodes_[rank]; }
    Rank dominatorOf(Rank rank) const { return parents_[rank]; }
    // Whether a pointer counts.
    bool leadsTo(Rank source, Rank target) const { return target >= groupStartOf(source); }

private:
    struct Predecessors;

    void prefetchNode(Node node) const;
    Rank groupStartOf(Rank rank) const;
    Predecessors findPredecessors() const;
    LargeVector<Rank> findSemidominators(Predecessors predecessors) const;

    const HeapGraph& graph_;
    ScanProgress progress_;
    LargeVector<Rank> ranks_;  // by node
    std::vector<Rank> groupStarts_;
    // By rank. The parents are those of the search at first, and the dominators after finish().
    LargeVector<Node> nodes_{kNoNode};
    LargeVector<Rank> parents_{0};
};

}  // namespace tidemark::server

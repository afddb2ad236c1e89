// What each launch of a graph allocates, uses and frees. The driver cannot be asked for a graph's
// nodes inside a callback, and the app may destroy the graph as soon as it is instantiated. So the
// hook keeps its own copy of each graph, from the calls that capture, add and change nodes.
#pragma once

#include "client/cuda/accesses.hpp"
#include "client/cuda/reserves.hpp"

namespace tidemark::client::cuda {

// Work, and then one allocation or free, if any.
struct Stage {
    Accesses accesses;
    std::optional<Block> allocates;
    CUdeviceptr frees = 0;
};

// What a node does, or a whole graph.
using Plan = std::vector<Stage>;

class Graphs {
public:
    Graphs(Blocks& blocks, Reserves& reserves) : blocks_(blocks), reserves_(reserves) {}

    // Nodes are taken to run in the order in which they were added, since a node can depend only on
    // those that exist. `node` is null if the hook was not told the handle.
    void addNode(CUgraph graph, CUgraphNode node, Plan plan);
    void changeNode(CUgraphNode node, Plan plan);
    void removeNode(CUgraphNode node);
    void moveNodes(CUgraph from, CUgraph to);
    Plan planOf(CUgraph graph);
    void destroy(CUgraph graph);

    void instantiate(CUgraphExec executable, CUgraph graph);
    void update(CUgraphExec executable, CUgraph graph);
    void changeNode(CUgraphExec executable, CUgraphNode node, Plan plan);
    std::shared_ptr<const Plan> planOf(CUgraphExec executable);
    void destroy(CUgraphExec executable);

    void launch(CUgraphExec executable, std::uint64_t stream, std::uint64_t correlation);
    std::uint64_t bytesAllocatedBy(CUgraphExec executable);

private:
    struct Node {
        CUgraphNode handle = nullptr;
        Plan plan;
    };

    struct Executable {
        std::vector<Plan> nodes;
        std::unordered_map<CUgraphNode, std::size_t> places;  // in `nodes`
        std::shared_ptr<const Plan> whole;                    // null after a change
    };

    Executable copyOf(CUgraph graph) const;

    Blocks& blocks_;
    Reserves& reserves_;
    std::mutex mutex_;
    std::uint64_t nodesAdded_ = 0;
    std::unordered_map<CUgraph, std::map<std::uint64_t, Node>> graphs_;  // in the order of adding
    std::unordered_map<CUgraphNode, Node*> nodes_;
    std::unordered_map<CUgraphExec, Executable> executables_;
};

}  // namespace tidemark::client::cuda

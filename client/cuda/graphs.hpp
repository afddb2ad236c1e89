// What each launch of a graph allocates, uses and frees. The nodes are read when the graph is
// instantiated, whether it was captured or built, since the app may destroy it right afterwards.
#pragma once

#include "client/cuda/accesses.hpp"
#include "client/cuda/reserves.hpp"

namespace tidemark::client::cuda {

class Graphs {
public:
    Graphs(Blocks& blocks, Reserves& reserves, KernelArguments& arguments)
        : blocks_(blocks), reserves_(reserves), arguments_(arguments) {}

    // Until then, graphs only allocate and free. Theirs would be the only accesses in the capture.
    void recordAccesses() { recordsAccesses_ = true; }

    void read(CUgraphExec executable, CUgraph graph);
    // For when the app has changed a node's arguments in place.
    void forgetAccesses(CUgraphExec executable);
    void forget(CUgraphExec executable);

    void launch(CUgraphExec executable, std::uint64_t stream, std::uint64_t correlation);
    std::uint64_t bytesAllocatedBy(CUgraphExec executable);

private:
    // Work, and then one allocation or free, if any.
    struct Stage {
        Accesses accesses;
        std::optional<Block> allocates;
        CUdeviceptr frees = 0;
    };
    using Plan = std::vector<Stage>;

    void readNodes(CUgraph graph, Plan& plan);
    void readNode(CUgraphNode node, Plan& plan);
    void readAllocation(CUgraphNode node, Plan& plan);
    void readKernel(CUgraphNode node, Accesses& accesses);
    std::shared_ptr<const Plan> planOf(CUgraphExec executable);
    void keep(CUgraphExec executable, Plan plan);

    Blocks& blocks_;
    Reserves& reserves_;
    KernelArguments& arguments_;
    bool recordsAccesses_ = false;
    std::mutex mutex_;
    std::unordered_map<CUgraphExec, std::shared_ptr<const Plan>> plans_;
};

}  // namespace tidemark::client::cuda

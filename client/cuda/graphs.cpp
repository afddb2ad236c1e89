#include "client/cuda/graphs.hpp"

#include "client/cuda/driver.hpp"
#include "client/injected/recorder.hpp"

namespace tidemark::client::cuda {

void Graphs::read(CUgraphExec executable, CUgraph graph) {
    Plan plan(1);
    readNodes(graph, plan);
    for (Stage& stage : plan) stage.accesses.removeRepeats();
    keep(executable, std::move(plan));
}

// They come in the order in which they were added, so a block is allocated before it is used.
void Graphs::readNodes(CUgraph graph, Plan& plan) {
    std::size_t count = 0;
    if (driver().cuGraphGetNodes(graph, nullptr, &count) != CUDA_SUCCESS || count == 0) return;
    std::vector<CUgraphNode> nodes(count);
    if (driver().cuGraphGetNodes(graph, nodes.data(), &count) != CUDA_SUCCESS) return;
    for (CUgraphNode node : nodes) readNode(node, plan);
}

void Graphs::readNode(CUgraphNode node, Plan& plan) {
    CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
    driver().cuGraphNodeGetType(node, &type);
    const bool isWork = type == CU_GRAPH_NODE_TYPE_KERNEL || type == CU_GRAPH_NODE_TYPE_MEMCPY ||
                        type == CU_GRAPH_NODE_TYPE_MEMSET;
    if (isWork && !recordsAccesses_) return;
    Stage& stage = plan.back();
    switch (type) {
        case CU_GRAPH_NODE_TYPE_KERNEL: return readKernel(node, stage.accesses);
        case CU_GRAPH_NODE_TYPE_MEM_ALLOC: return readAllocation(node, plan);
        case CU_GRAPH_NODE_TYPE_MEM_FREE:
            if (driver().cuGraphMemFreeNodeGetParams(node, &stage.frees) == CUDA_SUCCESS)
                plan.emplace_back();
            return;
        case CU_GRAPH_NODE_TYPE_MEMCPY:
            if (CUDA_MEMCPY3D copy{};
                driver().cuGraphMemcpyNodeGetParams(node, &copy) == CUDA_SUCCESS)
                stage.accesses.addCopy(copy);
            return;
        case CU_GRAPH_NODE_TYPE_MEMSET:
            if (CUDA_MEMSET_NODE_PARAMS fill{};
                driver().cuGraphMemsetNodeGetParams(node, &fill) == CUDA_SUCCESS)
                stage.accesses.writes.push_back(fill.dst);
            return;
        case CU_GRAPH_NODE_TYPE_GRAPH:
            if (CUgraph child = nullptr;
                driver().cuGraphChildGraphNodeGetGraph(node, &child) == CUDA_SUCCESS)
                readNodes(child, plan);
            return;
        default: return;
    }
}

void Graphs::readAllocation(CUgraphNode node, Plan& plan) {
    CUDA_MEM_ALLOC_NODE_PARAMS made{};
    if (driver().cuGraphMemAllocNodeGetParams(node, &made) != CUDA_SUCCESS) return;
    blocks_.expect(made.dptr, made.bytesize);
    plan.back().allocates = Block{Pool::at(made.poolProps.location, Pool::Memory::Graph), made.dptr,
                                  made.bytesize, "graph"};
    plan.emplace_back();
}

void Graphs::readKernel(CUgraphNode node, Accesses& accesses) {
    CUDA_KERNEL_NODE_PARAMS kernel{};
    if (driver().cuGraphKernelNodeGetParams(node, &kernel) != CUDA_SUCCESS) return;
    CUfunction function =
        kernel.func != nullptr ? kernel.func : reinterpret_cast<CUfunction>(kernel.kern);
    arguments_.scan(function, kernel.kernelParams, kernel.extra, accesses);
}

void Graphs::forgetAccesses(CUgraphExec executable) {
    if (!recordsAccesses_) return;
    static std::atomic_flag said;
    if (!said.test_and_set())
        notice("the blocks that a CUDA graph uses are not recorded once a node of it is changed");
    Plan plan;
    const auto before = planOf(executable);
    for (const Stage& stage : *before)
        if (stage.allocates || stage.frees != 0) plan.push_back({{}, stage.allocates, stage.frees});
    keep(executable, std::move(plan));
}

void Graphs::launch(CUgraphExec executable, std::uint64_t stream, std::uint64_t correlation) {
    std::set<Pool> refreshed;
    const auto plan = planOf(executable);
    for (const Stage& stage : *plan) {
        stage.accesses.record(correlation);
        if (stage.frees != 0) blocks_.remove(stage.frees);
        if (!stage.allocates) continue;
        Block block = *stage.allocates;
        block.stream = stream;
        if (!block.pool.isOnHost() && refreshed.insert(block.pool).second)
            reserves_.refresh({block.pool});
        // A graph can be set to free what its last launch left.
        blocks_.remove(block.address);
        blocks_.add(std::move(block));
    }
}

std::uint64_t Graphs::bytesAllocatedBy(CUgraphExec executable) {
    std::uint64_t bytes = 0;
    const auto plan = planOf(executable);
    for (const Stage& stage : *plan) bytes += stage.allocates ? stage.allocates->size : 0;
    return bytes;
}

std::shared_ptr<const Graphs::Plan> Graphs::planOf(CUgraphExec executable) {
    const std::scoped_lock lock(mutex_);
    const auto found = plans_.find(executable);
    return found != plans_.end() ? found->second : std::make_shared<const Plan>();
}

void Graphs::keep(CUgraphExec executable, Plan plan) {
    const std::scoped_lock lock(mutex_);
    plans_[executable] = std::make_shared<const Plan>(std::move(plan));
}

void Graphs::forget(CUgraphExec executable) {
    const std::scoped_lock lock(mutex_);
    plans_.erase(executable);
}

}  // namespace tidemark::client::cuda

#include "client/cuda/graphs.hpp"

#include "client/injected/recorder.hpp"

namespace tidemark::client::cuda {
namespace {

// Work with no allocation or free between becomes one stage, so that a launch records little.
Plan joined(const std::vector<Plan>& nodes) {
    Plan whole(1);
    for (const Plan& node : nodes)
        for (const Stage& stage : node) {
            whole.back().accesses.add(stage.accesses);
            whole.back().allocates = stage.allocates;
            whole.back().frees = stage.frees;
            if (stage.allocates || stage.frees != 0) whole.emplace_back();
        }
    for (Stage& stage : whole) stage.accesses.removeRepeats();
    return whole;
}

void noticeUnknownNode() {
    static std::atomic_flag said;
    if (!said.test_and_set())
        notice(
            "the blocks that a CUDA graph uses are not all recorded: the app changed a node "
            "that could not be identified, such as one of a cloned graph");
}

}  // namespace

void Graphs::addNode(CUgraph graph, CUgraphNode node, Plan plan) {
    for (const Stage& stage : plan)
        if (stage.allocates) blocks_.expect(stage.allocates->address, stage.allocates->size);
    const std::scoped_lock lock(mutex_);
    Node& added = graphs_[graph][nodesAdded_++] = {node, std::move(plan)};
    if (node != nullptr) nodes_[node] = &added;
}

void Graphs::changeNode(CUgraphNode node, Plan plan) {
    const std::scoped_lock lock(mutex_);
    const auto found = nodes_.find(node);
    if (found == nodes_.end()) return noticeUnknownNode();
    found->second->plan = std::move(plan);
}

void Graphs::removeNode(CUgraphNode node) {
    const std::scoped_lock lock(mutex_);
    if (const auto removed = nodes_.extract(node)) *removed.mapped() = {};
}

// Meanwhile the app may have added nodes of its own to a graph that is being captured.
void Graphs::moveNodes(CUgraph from, CUgraph to) {
    const std::scoped_lock lock(mutex_);
    if (const auto moved = graphs_.extract(from)) graphs_[to].merge(moved.mapped());
}

Plan Graphs::planOf(CUgraph graph) {
    const std::scoped_lock lock(mutex_);
    return joined(copyOf(graph).nodes);
}

void Graphs::destroy(CUgraph graph) {
    const std::scoped_lock lock(mutex_);
    if (const auto destroyed = graphs_.extract(graph))
        for (const auto& [order, node] : destroyed.mapped()) nodes_.erase(node.handle);
}

Graphs::Executable Graphs::copyOf(CUgraph graph) const {
    Executable copy;
    const auto found = graphs_.find(graph);
    if (found == graphs_.end()) return copy;
    for (const auto& [order, node] : found->second) {
        if (node.plan.empty()) continue;
        if (node.handle != nullptr) copy.places[node.handle] = copy.nodes.size();
        copy.nodes.push_back(node.plan);
    }
    return copy;
}

void Graphs::instantiate(CUgraphExec executable, CUgraph graph) {
    const std::scoped_lock lock(mutex_);
    executables_[executable] = copyOf(graph);
}

// The app goes on naming the nodes by their handles in the graph that it instantiated.
void Graphs::update(CUgraphExec executable, CUgraph graph) {
    const std::scoped_lock lock(mutex_);
    Executable& known = executables_[executable];
    Executable updated = copyOf(graph);
    if (updated.nodes.size() == known.nodes.size()) updated.places = std::move(known.places);
    known = std::move(updated);
}

void Graphs::changeNode(CUgraphExec executable, CUgraphNode node, Plan plan) {
    const std::scoped_lock lock(mutex_);
    Executable& known = executables_[executable];
    known.whole = nullptr;
    if (const auto place = known.places.find(node); place != known.places.end()) {
        known.nodes[place->second] = std::move(plan);
        return;
    }
    noticeUnknownNode();
    for (Plan& any : known.nodes)
        for (Stage& stage : any) stage.accesses = {};
}

std::shared_ptr<const Plan> Graphs::planOf(CUgraphExec executable) {
    const std::scoped_lock lock(mutex_);
    const auto found = executables_.find(executable);
    if (found == executables_.end()) return std::make_shared<const Plan>();
    Executable& known = found->second;
    if (known.whole == nullptr) known.whole = std::make_shared<const Plan>(joined(known.nodes));
    return known.whole;
}

void Graphs::destroy(CUgraphExec executable) {
    const std::scoped_lock lock(mutex_);
    executables_.erase(executable);
}

void Graphs::launch(CUgraphExec executable, std::uint64_t stream, std::uint64_t correlation) {
    const auto plan = planOf(executable);
    for (const Stage& stage : *plan) {
        stage.accesses.record(correlation);
        if (stage.frees != 0) blocks_.remove(stage.frees);
        if (!stage.allocates) continue;
        Block block = *stage.allocates;
        block.stream = stream;
        // A graph can be set to free what its last launch left.
        blocks_.remove(block.address);
        blocks_.add(std::move(block));
        reserves_.noteUse({stage.allocates->pool});
    }
}

std::uint64_t Graphs::bytesAllocatedBy(CUgraphExec executable) {
    std::uint64_t bytes = 0;
    const auto plan = planOf(executable);
    for (const Stage& stage : *plan) bytes += stage.allocates ? stage.allocates->size : 0;
    return bytes;
}

}  // namespace tidemark::client::cuda

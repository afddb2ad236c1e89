#include "server/host/scan/lost_blocks.hpp"

#include <algorithm>

namespace tidemark::server {
namespace {

// The strongly connected components of the lost blocks, by Pearce's variant of Tarjan's algorithm.
// A component's number is below those of all that it points to.
class LostComponents {
public:
    LostComponents(const HeapGraph& graph, LargeVector<std::uint32_t>& numbers)
        : graph_(graph), numbers_(numbers) {}

    static constexpr std::uint32_t kUnvisited = 0;
    static constexpr std::uint32_t kNotLost = kNoNode;

    void visitFrom(Node start) {
        for (enter(start); !path_.empty();) {
            Visit& visit = path_.back();
            if (visit.nextEdge == graph_.firstEdges[visit.node + 1]) {
                leave();
                continue;
            }
            const Node target = graph_.edges[visit.nextEdge].target;
            if (numbers_[target] == kUnvisited) {
                enter(target);
                continue;
            }
            ++visit.nextEdge;
            if (numbers_[target] < numbers_[visit.node]) {
                numbers_[visit.node] = numbers_[target];
                visit.isFirst = false;
            }
        }
    }

    // Component by component, the highest number first.
    LargeVector<Node> finished;

private:
    struct Visit {
        Node node;
        std::uint32_t nextEdge : 31;
        std::uint32_t isFirst : 1;  // of its component, as far as is known
    };

    void enter(Node node) {
        numbers_[node] = ++visits_;
        path_.push_back({node, graph_.firstEdges[node], true});
    }

    void leave() {
        const Visit visit = path_.back();
        path_.pop_back();
        open_.push_back(visit.node);
        if (!visit.isFirst) return;
        --component_;
        for (const std::uint32_t lowest = numbers_[visit.node];
             !open_.empty() && numbers_[open_.back()] >= lowest; open_.pop_back()) {
            numbers_[open_.back()] = component_;
            finished.push_back(open_.back());
        }
    }

    const HeapGraph& graph_;
    LargeVector<std::uint32_t>& numbers_;
    LargeVector<Visit> path_;
    LargeVector<Node> open_;
    std::uint32_t visits_ = 0;
    std::uint32_t component_ = kNotLost;
};

}  // namespace

void forEachLostBlock(const HeapGraph& graph, const Dominators& reached,
                      const std::function<void(const LostBlock&)>& visit) {
    if (reached.endRank() > graph.nodeCount()) return;
    // Blocks from before a fork are not this process's to lose.
    const auto isLost = [&](Node node) {
        return node < graph.blockCount() && !reached.isReached(node) &&
               (graph.ids[node] != 0 || graph.mappings.contains(node));
    };
    LargeVector<std::uint32_t> numbers(graph.nodeCount());
    for (Node node = 0; node < graph.nodeCount(); ++node)
        if (!isLost(node)) numbers[node] = LostComponents::kNotLost;
    LostComponents components(graph, numbers);
    for (Node node = 0; node < graph.nodeCount(); ++node)
        if (numbers[node] == LostComponents::kUnvisited) components.visitFrom(node);

    // Backwards, each component comes before all that it points to.
    LargeVector<Node> leaders(graph.nodeCount(), kNoNode);
    for (std::span<const Node> rest = components.finished; !rest.empty();) {
        std::size_t size = 1;
        while (size < rest.size() && numbers[rest[rest.size() - 1 - size]] == numbers[rest.back()])
            ++size;
        const std::span<const Node> members = rest.last(size);
        rest = rest.first(rest.size() - size);
        Node leader =
            leaders[std::ranges::min(members, {}, [&](Node node) { return leaders[node]; })];
        const bool isDirectlyLost = leader == kNoNode;
        if (isDirectlyLost)
            leader = std::ranges::min(members, {}, [&](Node node) { return graph.ids[node]; });
        for (const Node node : members) {
            visit({node, leader, isDirectlyLost && size > 1});
            for (const Edge& edge : graph.edgesOf(node))
                if (leaders[edge.target] == kNoNode) leaders[edge.target] = leader;
        }
    }
}

}  // namespace tidemark::server

#include "server/host/scan/variable_nodes.hpp"

#include <fmt/core.h>
#include <algorithm>
#include <deque>
#include <unordered_set>

namespace tidemark::server {
namespace {

constexpr std::size_t kMaxTypedBlocks = 4096;
constexpr std::size_t kMaxPointersPerTypedBlock = 65536;
constexpr std::size_t kMaxPointersInAName = 6;

class VariableNodeAdder {
public:
    VariableNodeAdder(HeapGraph& graph, BinaryCache& binaries)
        : graph_(graph), names_(graph.image, binaries) {}

    VariableNodes add() {
        std::ranges::stable_sort(graph_.roots, {}, [](const Root& root) {
            return std::pair(root.kind, root.kind == RootKind::Stack ? ~root.address : 0);
        });
        // A large array can have millions of roots, one after another and all of one name.
        std::map<Claim, std::vector<std::pair<PointerName, std::vector<Edge>>>> claims;
        for (const Root& root : std::exchange(graph_.roots, {})) {
            PointerName name = nameOf(root);
            auto& named = claims[claimOf(root, name)];
            if (named.empty() || named.back().first != name)
                named.emplace_back().first = std::move(name);
            named.back().second.push_back(root.edge);
        }
        // A block has its members named after the first variable that leads to it.
        for (const auto& [claim, roots] : claims) {
            result_.rootGroups.emplace_back();
            for (const auto& [name, edges] : roots) addRoots(name, edges);
            for (; !typed_.empty(); typed_.pop_front()) addMembers(typed_.front());
        }
        for (const std::vector<Edge>& edges : variableEdges_) {
            graph_.edges.insert(graph_.edges.end(), edges.begin(), edges.end());
            graph_.firstEdges.push_back(graph_.edges.size());
        }
        for (const std::uint64_t vtable : graph_.vtableAddresses)
            result_.classes.push_back(vtable == 0 ? "" : names_.classOf(vtable));
        return std::move(result_);
    }

private:
    using Claim = std::pair<int, std::size_t>;

    struct TypedBlock {
        Edge pointer;
        std::string expression;
        std::vector<TypeHandle> types;  // of the objects on the way, and last its own
    };

    PointerName nameOf(const Root& root) {
        using Kind = RootPlace::Kind;
        switch (root.kind) {
            case RootKind::Global: return names_.ofRoot({Kind::Global, 0, root.address});
            case RootKind::ThreadLocal:
                if (root.address >= graph_.image.threads[root.thread].threadPointer)
                    return {.where = "a thread's own storage"};
                return names_.ofRoot({Kind::ThreadLocal, root.thread, root.address});
            case RootKind::Stack: return names_.ofRoot({Kind::Stack, root.thread, root.address});
            case RootKind::Register:
                if (root.address == Root::kVectorRegister)
                    return {.where = fmt::format("a register of thread {}",
                                                 graph_.image.threads[root.thread].id)};
                return names_.ofRoot({Kind::Register, root.thread, root.address});
            case RootKind::Kernel: return {.where = "an epoll set in the kernel"};
            default: return {.where = "memory that is not a recorded block"};
        }
    }

    // `scope` is the block or the variable that it is a member of, or kNoNode.
    std::pair<Node, bool> variableNode(Node scope, const Variable& variable) {
        const auto [known, isNew] = nodes_.try_emplace(
            {scope, variable.where, variable.name}, graph_.blockCount() + result_.variables.size());
        if (isNew) {
            result_.variables.push_back(variable);
            variableEdges_.emplace_back();
        }
        return {known->second, isNew};
    }

    // Leads `pointer` from `outermost` through the nodes of the rest of the path.
    void lead(Node outermost, const PointerName& name, Edge pointer,
              std::vector<TypeHandle> types) {
        Node node = outermost;
        for (std::size_t step = 1; step < name.path.size(); ++step) {
            const auto [member, isNew] = variableNode(node, {name.path[step]});
            if (isNew) variableEdges_[node - graph_.blockCount()].push_back({member});
            node = member;
        }
        variableEdges_[node - graph_.blockCount()].push_back(pointer);
        if (name.path.empty() || name.target == 0 || pointer.targetWord == Edge::kFarInTarget ||
            std::ranges::count(types, name.target) > 0 || types.size() == kMaxPointersInAName ||
            typedNodes_.size() == kMaxTypedBlocks || !typedNodes_.insert(pointer.target).second)
            return;
        types.push_back(name.target);
        typed_.push_back({pointer, name.path.back(), std::move(types)});
    }

    // Global variables come first. Then a function's locals come before those of the functions that
    // it calls, which mostly borrow, and all named ones before a compiler's temporaries.
    Claim claimOf(const Root& root, const PointerName& name) {
        if (root.kind <= RootKind::ThreadLocal) return {0, 0};
        if (root.kind > RootKind::Register) return {3, 0};
        return {name.path.empty() ? 2 : 1,
                functionOrder_.try_emplace(name.where, functionOrder_.size()).first->second};
    }

    void addRoots(const PointerName& name, const std::vector<Edge>& edges) {
        const auto [node, isNew] =
            variableNode(kNoNode, {name.path.empty() ? "" : name.path[0], name.where});
        if (isNew) result_.rootGroups.back().push_back(node);
        for (const Edge& edge : edges) lead(node, name, edge, {});
    }

    void addMembers(const TypedBlock& block) {
        const Node node = block.pointer.target;
        const std::uint32_t start = block.pointer.targetWord;
        const std::uint64_t vtable = start == 0 ? graph_.vtableAddresses[graph_.vtables[node]] : 0;
        const std::span edges(graph_.edges.data() + graph_.firstEdges[node],
                              graph_.edgesOf(node).size());
        if (edges.size() > kMaxPointersPerTypedBlock) return;
        for (Edge& edge : edges) {
            if (edge.sourceWord < start || edge.sourceWord == Edge::kFarInSource) continue;
            const PointerName name = names_.ofMember(block.expression, block.types.back(), vtable,
                                                     std::uint64_t{8} * (edge.sourceWord - start));
            if (name.path.empty()) continue;
            const Node member = variableNode(node, {name.path[0]}).first;
            lead(member, name, std::exchange(edge, {member}), block.types);
        }
    }

    HeapGraph& graph_;
    VariableNames names_;
    VariableNodes result_;
    std::map<std::tuple<Node, std::string, std::string>, Node> nodes_;
    std::vector<std::vector<Edge>> variableEdges_;

    std::map<std::string, std::size_t> functionOrder_;  // by `where`, the outermost first
    std::deque<TypedBlock> typed_;
    std::unordered_set<Node> typedNodes_;
};

}  // namespace

VariableNodes addVariableNodes(HeapGraph& graph, BinaryCache& binaries) {
    return VariableNodeAdder(graph, binaries).add();
}

Node addRootNode(HeapGraph& graph, VariableNodes& nodes, std::string where,
                 const std::vector<Node>& targets) {
    nodes.variables.push_back({"", std::move(where)});
    for (const Node target : targets) graph.edges.push_back({target});
    graph.firstEdges.push_back(graph.edges.size());
    return graph.nodeCount() - 1;
}

}  // namespace tidemark::server

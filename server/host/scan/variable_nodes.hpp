// Adds a node to the graph for each variable and each named member that holds a pointer. The
// pointer then leaves from that node, so that the node dominates what would go with the variable.
#pragma once

#include "server/host/scan/heap_graph.hpp"

namespace tidemark::server {

struct Variable {
    std::string name;   // empty for all the nameless pointers of one `where`
    std::string where;  // empty for a member
};

struct VariableNodes {
    std::vector<Variable> variables;  // of the nodes from HeapGraph::blockCount() on
    // The nodes that the roots lead to, in groups. A group gets only what the earlier ones leave.
    std::vector<std::vector<Node>> rootGroups;
    std::vector<std::string> classes;  // as HeapGraph::vtableAddresses
};

VariableNodes addVariableNodes(HeapGraph& graph, BinaryCache& binaries);

// Adds a nameless root with these targets, and returns its node.
Node addRootNode(HeapGraph& graph, VariableNodes& nodes, std::string where,
                 const std::vector<Node>& targets);

}  // namespace tidemark::server

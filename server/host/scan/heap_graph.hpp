// A process's blocks and the pointers between them, as read while it stood still. It keeps where
// each pointer is and where it leads, and no other contents but the addresses of vtables.
#pragma once

#include <limits>
#include <map>
#include <span>

#include "client/collector/heap_state.hpp"
#include "server/host/scan/large_vector.hpp"
#include "server/host/variables/variable_names.hpp"

namespace tidemark::server {

// The first nodes are blocks and mappings, by address. The analysis adds nodes for variables.
using Node = std::uint32_t;
inline constexpr Node kNoNode = std::numeric_limits<Node>::max();

struct Edge {
    // These stand for an offset that is too large, or is no multiple of 8.
    static constexpr std::uint32_t kFarInSource = (1U << 22) - 1;
    static constexpr std::uint32_t kFarInTarget = (1U << 10) - 1;

    Node target;
    std::uint32_t sourceWord : 22;
    std::uint32_t targetWord : 10;
};

// In the order of their claims: a block that a global variable holds is not also a stack's.
enum class RootKind : std::uint8_t { Global, ThreadLocal, Stack, Register, Kernel, OtherMemory };

struct Root {
    std::uint64_t address = 0;  // for a Register its number, or kVectorRegister
    Edge edge{};
    std::uint32_t thread = 0;  // an index into ProcessImage::threads
    RootKind kind = RootKind::OtherMemory;

    static constexpr std::uint64_t kVectorRegister = 17;
};

// A recorded block that is no node, and shares the fate of the node around it: a tensor, or the
// touched part of a mapping.
struct InnerBlock {
    Node node = kNoNode;
    protocol::BlockId id = 0;
    std::uint64_t bytes = 0;
    client::Index site = 0;
    bool isTensor = false;
};

struct HeapGraph {
    ProcessImage image;
    std::shared_ptr<const client::LiveSites> sites;

    // By node. A mapping, and a block from before a fork, has id 0 and no bytes of its own.
    LargeVector<protocol::BlockId> ids;
    LargeVector<std::uint64_t> bytes;
    LargeVector<client::Index> nodeSites;
    LargeVector<std::uint16_t> vtables;     // an index into `vtableAddresses`
    LargeVector<std::uint32_t> firstEdges;  // with one more, where the last node's edges end

    LargeVector<Edge> edges;
    std::vector<Root> roots;
    std::vector<std::uint64_t> vtableAddresses{0};
    std::map<Node, bool> mappings;  // whether each is carved; see ProgramMapping
    std::vector<InnerBlock> innerBlocks;

    Node blockCount() const { return static_cast<Node>(ids.size()); }
    Node nodeCount() const { return static_cast<Node>(firstEdges.size() - 1); }
    std::span<const Edge> edgesOf(Node node) const {
        return {edges.data() + firstEdges[node], edges.data() + firstEdges[node + 1]};
    }
};

}  // namespace tidemark::server

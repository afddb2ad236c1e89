// Goes through a process's memory once, and notes each pointer to a block as an edge or a root.
// Several threads search a piece each, and their finds are kept in the order of the addresses.
#pragma once

#include <atomic>

#include "server/host/scan/allocator_map.hpp"
#include "server/host/scan/block_index.hpp"
#include "server/host/scan/root_areas.hpp"
#include "server/host/scan/scan_failure.hpp"

namespace tidemark::server {

class PointerSearch {
public:
    // `graph` has its nodes, which are those of `blocks`, and gets their edges. The search does not
    // look into the nodes that are `opaque`, which are sorted.
    PointerSearch(const ProcessMemory& memory, const client::ScanFacts& facts,
                  const BlockIndex& blocks, std::vector<RootArea> areas, std::vector<Node> opaque,
                  HeapGraph& graph);

    // Returns whether all of it could be read.
    bool searchMemory(const ScanProgress& progress);
    // `root` is where `value` was found.
    void addRoot(Root root, std::uint64_t value);

private:
    class Cursor;
    class PieceSearch;

    struct Finds {
        std::vector<std::pair<Node, Edge>> edges;  // with their sources
        std::vector<Root> roots;
        std::vector<std::pair<Node, std::uint64_t>> firstWords;  // that point into a binary
        bool hasReadAll = true;
    };

    std::uint64_t searchedEndOf(Node node) const;
    std::optional<Edge> edgeTo(std::uint64_t value, bool isAligned) const;
    std::optional<Edge> edgeToEnd(std::uint64_t value, const std::optional<Edge>& inside) const;
    void keep(const Finds& finds);

    const ProcessMemory& memory_;
    const BlockIndex& blocks_;
    const std::vector<RootArea> areas_;
    const std::vector<Node> opaque_;
    HeapGraph& graph_;
    const AllocatorMap allocators_;
    const bool searchesSlack_;
    AddressSpan libc_;
    AddressSpan wanted_;  // all values that may matter
    mutable std::atomic<std::uint64_t> countsRead_ = 0;
    std::map<std::uint64_t, std::uint16_t> vtableIndexes_;
};

}  // namespace tidemark::server

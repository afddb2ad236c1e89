// Goes through a process's memory once, and notes each pointer to a block as an edge or a root.
#pragma once

#include "server/scan/block_index.hpp"
#include "server/scan/root_areas.hpp"
#include "server/scan/scan_failure.hpp"

namespace tidemark::server {

class PointerSearch {
public:
    // `graph` has its nodes, which are those of `blocks`, and gets their edges.
    PointerSearch(const ProcessMemory& memory, const client::ScanFacts& facts,
                  const BlockIndex& blocks, HeapGraph& graph);

    // It does not look into the nodes that are `opaque`, which are sorted.
    void searchMemory(const std::vector<RootArea>& areas, const std::vector<Node>& opaque,
                      const ScanProgress& progress);
    // `root` is where `value` was found.
    void addRoot(Root root, std::uint64_t value);

private:
    struct Candidate {
        std::uint64_t address;
        std::uint64_t value;
        Node source;           // or kNoNode
        const RootArea* area;  // if there is no source
    };

    std::uint64_t searchedEndOf(Node node) const;
    std::uint64_t skipToSearched(std::uint64_t address);
    void searchRun(AddressSpan run);
    void findCandidates(std::uint64_t address, std::size_t bytes);
    void consider(std::uint64_t address, std::uint64_t value);
    void resolve(const Candidate& candidate);
    std::optional<Edge> edgeTo(std::uint64_t value, bool isAligned) const;
    bool isGlibcsOwn(const Candidate& candidate, Node target) const;
    void noteVtable(Node node, std::uint64_t value);

    const ProcessMemory& memory_;
    const BlockIndex& blocks_;
    HeapGraph& graph_;
    const Allocator allocator_;
    const bool searchesSlack_;
    AddressSpan libc_;
    AddressSpan wanted_;  // all values that may matter

    // These move up with the search.
    Node node_ = 0;
    std::span<const RootArea> areas_;
    std::span<const Node> opaque_;

    std::vector<std::uint8_t> window_;
    std::vector<Candidate> candidates_;
    std::map<std::uint64_t, std::uint16_t> vtableIndexes_;
};

}  // namespace tidemark::server

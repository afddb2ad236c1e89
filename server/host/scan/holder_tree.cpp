#include "server/host/scan/holder_tree.hpp"

#include <algorithm>
#include <bit>
#include <numeric>
#include <unordered_map>

#include "server/host/scan/holder_drafts.hpp"
#include "server/host/scan/lost_blocks.hpp"
#include "server/host/scan/shared_blocks.hpp"
#include "server/host/scan/variable_nodes.hpp"

namespace tidemark::server {
namespace {

using Draft = HolderDrafts::Draft;
using protocol::HeldRun;
using protocol::Reach;

// Ids are sorted in two steps, the first of which counts them into this many bins.
constexpr unsigned kIdBinBits = 16;
constexpr Rank kRanksAhead = 16;

class HolderFinder {
public:
    HolderFinder(HeapGraph& graph, BinaryCache& binaries)
        : graph_(graph), variables_(addVariableNodes(graph, binaries)), drafts_(*graph.sites) {}

    // Returns whether any block is lost.
    bool assign(const ScanProgress& progress) {
        Dominators dominators(graph_, progress);
        for (const std::vector<Node>& group : variables_.rootGroups) dominators.addRoots(group);
        addMappingsAsRoots(dominators);
        dominators.finish();
        nodeDrafts_.resize(graph_.nodeCount());
        assignReached(dominators);
        bool hasLost = false;
        forEachLostBlock(graph_, dominators, [&](const LostBlock& block) {
            hasLost = true;
            nodeDrafts_[block.node] = block.node == block.leader
                                          ? drafts_.lost(Reach::Lost, block.inCycle, 0)
                                          : drafts_.lost(Reach::LostIndirectly, block.inCycle,
                                                         graph_.nodeSites[block.leader]);
        });
        graph_.edges = LargeVector<Edge>();
        graph_.firstEdges = LargeVector<std::uint32_t>();
        return hasLost;
    }

    void finish(protocol::HeapScan& scan) {
        addShares();
        const std::vector<protocol::HolderNumber> numbers = drafts_.finish(scan);
        const auto forEachBlock = [&](const auto& visit) {
            for (Node node = 0; node < graph_.blockCount(); ++node)
                if (graph_.ids[node] != 0) visit({graph_.ids[node], numbers[nodeDrafts_[node]]});
            for (const InnerBlock& block : graph_.innerBlocks)
                visit({block.id, numbers[draftOf(block)]});
        };
        scan.runs = runsOf(forEachBlock, scan.info.nextBlock, std::move(graph_.bytes));
    }

private:
    // A runtime can find the parts of its heap without pointers. And whether a mapping is lost is
    // less sure than for a block, so the blocks that it points to are given the benefit of the
    // doubt.
    void addMappingsAsRoots(Dominators& dominators) {
        std::vector<Node> carved;
        for (const auto& [node, isCarved] : graph_.mappings)
            if (isCarved && !dominators.isReached(node)) carved.push_back(node);
        dominators.addRoots({addRootNode(graph_, variables_, "a runtime's heap", carved)});
        std::vector<Node> pointedTo;
        for (const auto& [node, isCarved] : graph_.mappings)
            for (const Edge& edge :
                 dominators.isReached(node) ? std::span<const Edge>() : graph_.edgesOf(node))
                if (!graph_.mappings.contains(edge.target)) pointedTo.push_back(edge.target);
        dominators.addRoots(
            {addRootNode(graph_, variables_, "a mapping that nothing points to", pointedTo)});
    }

    const Variable& variableAt(Node node) const {
        return variables_.variables[node - graph_.blockCount()];
    }

    Draft sharedBy(const SharedBlocks::Owners& owners) {
        std::vector<std::string> names;
        for (const Node owner : owners)
            if (const std::string& name = variableAt(owner).name; !name.empty())
                names.push_back(name);
        if (names.empty()) return drafts_.variable(0, "", variableAt(owners.front()).where);
        const bool isPair = owners.size() == 2 && names.size() == 2;
        if (isPair) std::ranges::sort(names);
        const std::string name = names[0] + " and " + (isPair ? names[1] : "others");
        return drafts_.variable(0, name, "several variables");
    }

    void assignReached(const Dominators& dominators) {
        const SharedBlocks shared(graph_, dominators);
        std::unordered_map<std::uint32_t, Draft> sharedDrafts;
        for (Rank rank = 1; rank < dominators.endRank(); ++rank) {
            const Node node = dominators.nodeAt(rank);
            const Rank dominator = dominators.dominatorOf(rank);
            const Node soon =
                dominators.nodeAt(std::min(rank + kRanksAhead, dominators.endRank() - 1));
            __builtin_prefetch(nodeDrafts_.data() + soon);
            __builtin_prefetch(graph_.nodeSites.data() + soon);
            Draft above = dominator != 0 ? nodeDrafts_[dominators.nodeAt(dominator)] : 0;
            if (node >= graph_.blockCount()) {
                const Variable& variable = variableAt(node);
                nodeDrafts_[node] =
                    drafts_.variable(drafts_.nearestNamed(above), variable.name, variable.where);
                continue;
            }
            if (dominator == 0) {
                Draft& known = sharedDrafts[shared.ownersIndexOf(rank)];
                above = known != 0 ? known
                                   : known = sharedBy(shared.owners(shared.ownersIndexOf(rank)));
            }
            nodeDrafts_[node] = drafts_.blocks(above, graph_.nodeSites[node], [&] {
                return variables_.classes[graph_.vtables[node]];
            });
        }
    }

    Draft draftOf(const InnerBlock& block) {
        const Draft around = block.node != kNoNode ? nodeDrafts_[block.node] : 0;
        return around != 0 ? around
                           : drafts_.variable(0, "", "memory that is not a recorded block");
    }

    void addShares() {
        std::map<Node, std::uint64_t> tensorBytes;
        for (const InnerBlock& block : graph_.innerBlocks)
            if (block.isTensor) tensorBytes[block.node] += block.bytes;
        // A block that tensors fill is not counted beside them.
        const auto addRest = [&](Node node, Draft draft, client::Index site, std::uint64_t bytes) {
            if (const auto tensors = tensorBytes.find(node); tensors != tensorBytes.end()) {
                const std::uint64_t taken = std::min(bytes, tensors->second);
                tensors->second -= taken;
                if ((bytes -= taken) == 0) return;
            }
            drafts_.add(draft, site, (*graph_.sites)[site].weight, bytes);
        };
        for (Node node = 0; node < graph_.blockCount(); ++node)
            if (graph_.ids[node] != 0)
                addRest(node, nodeDrafts_[node], graph_.nodeSites[node], graph_.bytes[node]);
        for (const InnerBlock& block : graph_.innerBlocks)
            block.isTensor ? drafts_.add(draftOf(block), block.site, 1, block.bytes)
                           : addRest(block.node, draftOf(block), block.site, block.bytes);
    }

    // It sorts the blocks in `scratch`, each as the low bits of its id and then its holder.
    template <class ForEachBlock>
    static std::vector<HeldRun> runsOf(const ForEachBlock& forEachBlock, protocol::BlockId endId,
                                       LargeVector<std::uint64_t> scratch) {
        const int shift =
            std::clamp<int>(static_cast<int>(std::bit_width(endId)) - kIdBinBits, 0, 32);
        std::vector<std::uint32_t> ends((endId >> shift) + 2);
        forEachBlock([&](const HeldRun& block) { ++ends[(block.first >> shift) + 1]; });
        std::inclusive_scan(ends.begin(), ends.end(), ends.begin());
        scratch.resize(ends.back());
        forEachBlock([&](const HeldRun& block) {
            scratch[ends[block.first >> shift]++] =
                block.first % (std::uint64_t{1} << shift) << 32 | block.holder;
        });
        std::vector<HeldRun> runs;
        for (std::uint64_t bin = 0, begin = 0; bin < ends.size(); begin = ends[bin++]) {
            const std::span blocks(scratch.data() + begin, scratch.data() + ends[bin]);
            if (!std::ranges::is_sorted(blocks)) std::ranges::sort(blocks);
            for (const std::uint64_t block : blocks)
                if (const auto holder = static_cast<protocol::HolderNumber>(block);
                    runs.empty() || runs.back().holder != holder)
                    runs.push_back({bin << shift | block >> 32, holder});
        }
        return runs;
    }

    HeapGraph& graph_;
    VariableNodes variables_;
    HolderDrafts drafts_;
    LargeVector<Draft> nodeDrafts_;
};

}  // namespace

protocol::HeapScan judgeSnapshot(HeapSnapshot snapshot, BinaryCache& binaries,
                                 const ScanProgress& progress) {
    protocol::HeapScan scan{snapshot.info};
    HolderFinder finder(snapshot.graph, binaries);
    if (finder.assign(progress) && !snapshot.failureIfLost.empty()) {
        scan.info.failure = snapshot.failureIfLost;
        scan.info.doubt.clear();
        return scan;
    }
    finder.finish(scan);
    return scan;
}

}  // namespace tidemark::server

#include "server/scan/shared_blocks.hpp"

#include <algorithm>

namespace tidemark::server {
namespace {

constexpr std::size_t kMaxOwners = 3;

}  // namespace

// A node that one variable dominates has that for its owner. The others get theirs along the edges.
SharedBlocks::SharedBlocks(const HeapGraph& graph, const Dominators& dominators) {
    const auto isShared = [&](Rank rank) {
        return dominators.dominatorOf(rank) == 0 && dominators.nodeAt(rank) < graph.blockCount();
    };
    Rank first = 1;
    while (first < dominators.endRank() && !isShared(first)) ++first;
    if (first == dominators.endRank()) return;

    const std::uint32_t nobody = indexOf({});
    indexes_.resize(dominators.endRank(), nobody);
    for (Rank rank = 1; rank < dominators.endRank(); ++rank) {
        const Node node = dominators.nodeAt(rank);
        indexes_[rank] =
            node >= graph.blockCount() ? indexOf({node}) : indexes_[dominators.dominatorOf(rank)];
    }
    std::vector<bool> takesOwners(dominators.endRank());
    for (Rank rank = first; rank < dominators.endRank(); ++rank)
        takesOwners[rank] = indexes_[rank] == nobody;

    // Each node's set grows three times at most.
    std::vector<Rank> changed;
    for (Rank start = 1; start < dominators.endRank(); ++start) {
        if (!takesOwners[start]) changed.push_back(start);
        while (!changed.empty()) {
            const Rank source = changed.back();
            changed.pop_back();
            for (const Edge& edge : graph.edgesOf(dominators.nodeAt(source))) {
                const Rank target = dominators.rankOf(edge.target);
                if (!takesOwners[target] || !dominators.leadsTo(source, target)) continue;
                const std::uint32_t joined = join(indexes_[target], indexes_[source]);
                if (std::exchange(indexes_[target], joined) != joined) changed.push_back(target);
            }
        }
    }
}

std::uint32_t SharedBlocks::indexOf(Owners owners) {
    const auto [known, isNew] = indexesBySet_.try_emplace(owners, sets_.size());
    if (isNew) sets_.push_back(std::move(owners));
    return known->second;
}

std::uint32_t SharedBlocks::join(std::uint32_t have, std::uint32_t more) {
    if (have == more || sets_[have].size() == kMaxOwners) return have;
    if (sets_[have].empty()) return more;
    const auto [known, isNew] = joins_.try_emplace({have, more});
    if (!isNew) return known->second;
    Owners joined = sets_[have];
    for (const Node owner : sets_[more])
        if (joined.size() < kMaxOwners && std::ranges::count(joined, owner) == 0)
            joined.push_back(owner);
    std::ranges::sort(joined);
    return known->second = indexOf(std::move(joined));
}

}  // namespace tidemark::server

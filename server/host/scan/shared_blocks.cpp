#include "server/host/scan/shared_blocks.hpp"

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

    const auto forEachTaker = [&](Rank source, const auto& visit) {
        for (const Edge& edge : graph.edgesOf(dominators.nodeAt(source)))
            if (const Rank target = dominators.rankOf(edge.target);
                takesOwners[target] && dominators.leadsTo(source, target))
                visit(target);
    };
    // The variable with the most pointers into shared blocks goes first, and so gives them its
    // name.
    std::vector<std::uint64_t> pointers(sets_.size());
    std::vector<Rank> starts;
    for (Rank rank = 1; rank < dominators.endRank(); ++rank) {
        if (takesOwners[rank]) continue;
        forEachTaker(rank, [&](Rank /*target*/) {
            ++pointers[indexes_[rank]];
            if (starts.empty() || starts.back() != rank) starts.push_back(rank);
        });
    }
    std::ranges::stable_sort(starts, std::greater{},
                             [&](Rank rank) { return pointers[indexes_[rank]]; });

    // Each node's set grows three times at most.
    for (const Rank start : starts)
        for (std::vector<Rank> changed{start}; !changed.empty();) {
            const Rank source = changed.back();
            changed.pop_back();
            forEachTaker(source, [&](Rank target) {
                const std::uint32_t joined = join(indexes_[target], indexes_[source]);
                if (std::exchange(indexes_[target], joined) != joined) changed.push_back(target);
            });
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
    return known->second = indexOf(std::move(joined));
}

}  // namespace tidemark::server

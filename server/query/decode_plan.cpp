#include "server/query/decode_plan.hpp"

namespace tidemark::server {

void DecodePlan::want(std::uint32_t chunk, const ChunkRef& ref, const TimeRange& summary) {
    const int first = columns_.of(summary.begin);
    const int last = columns_.of(summary.end);
    // Undecoded, a summary on the edge would bring in what lies outside the view.
    const bool onEdge = first < 0 || last == columns_.count();
    Wish& wish = wishes_[chunk];
    wish = {ref.cost(), std::max(wish.blur, onEdge ? columns_.count() + 1 : last - first)};
}

void DecodePlan::settle(std::uint64_t budget) {
    std::uint64_t cost = 0;
    for (const auto& [chunk, wish] : wishes_) cost += wish.cost;
    if (cost <= budget) return;

    std::vector<std::pair<std::uint32_t, Wish>> worstFirst(wishes_.begin(), wishes_.end());
    std::ranges::stable_sort(worstFirst, std::greater(),
                             [](const auto& entry) { return entry.second.blur; });
    wishes_.clear();
    for (const auto& [chunk, wish] : worstFirst) {
        if (wish.blur < 2 || wish.cost > budget) continue;
        budget -= wish.cost;
        wishes_.emplace(chunk, wish);
    }
}

}  // namespace tidemark::server

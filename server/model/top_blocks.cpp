#include "server/model/top_blocks.hpp"

#include <algorithm>
#include <unordered_map>
#include <utility>

namespace tidemark::server {

void TopBlocks::add(const Block& block, double weight) {
    candidates_.push_back({block, weight});
    if (candidates_.size() >= 3 * limit_) prune();
}

TopBlocks::SiteShare& TopBlocks::shareOf(SiteIndex site) {
    if (site >= places_.size()) places_.resize(site + 1);
    if (places_[site] == 0) {
        places_[site] = static_cast<std::uint32_t>(shares_.size());
        shares_.push_back({.site = site});
    }
    return shares_[places_[site]];
}

void TopBlocks::prune() {
    const auto comesFirst = [](const Candidate& a, const Candidate& b) {
        return a.weight != b.weight ? a.weight > b.weight : a.block.id < b.block.id;
    };
    // Those kept last time are in order, and the others are too large to move about much.
    const auto unsorted = std::ranges::is_sorted_until(candidates_, comesFirst);
    std::vector<const Candidate*> order(candidates_.size());
    std::ranges::transform(candidates_, order.begin(), [](const Candidate& one) { return &one; });
    const auto pointee = [](const Candidate* one) -> const Candidate& { return *one; };
    const auto middle = order.begin() + (unsorted - candidates_.begin());
    std::ranges::sort(middle, order.end(), comesFirst, pointee);
    std::ranges::inplace_merge(order, middle, comesFirst, pointee);

    const std::size_t share = std::max<std::size_t>(limit_ / 8, 1);
    std::size_t withinShares = 0;
    for (const Candidate& candidate : candidates_)
        if (shareOf(candidate.block.site).seen++ < share) ++withinShares;
    for (const Candidate& candidate : candidates_) shareOf(candidate.block.site).seen = 0;

    std::size_t spare = limit_ - std::min(limit_, withinShares);
    std::vector<Candidate> kept;
    kept.reserve(3 * limit_);
    for (const Candidate* next : order) {
        const Candidate& candidate = *next;
        SiteShare& site = shareOf(candidate.block.site);
        if (kept.size() == limit_ && withinShares >= limit_) {
            floor_ = std::max(floor_, candidate.weight);
            break;
        }
        if (site.seen < share) {
            ++site.seen;
            kept.push_back(candidate);
        } else if (spare > 0) {
            --spare;
            kept.push_back(candidate);
        } else {
            site.floor = std::max(site.floor, candidate.weight);
        }
    }
    candidates_ = std::move(kept);
    for (const Candidate& candidate : candidates_) shareOf(candidate.block.site).seen = 0;
}

std::vector<Block> TopBlocks::best() {
    prune();
    std::vector<Block> blocks(candidates_.size());
    std::ranges::transform(candidates_, blocks.begin(), &Candidate::block);
    return blocks;
}

void TopBlocks::clear() {
    for (; shares_.size() > 1; shares_.pop_back()) places_[shares_.back().site] = 0;
    candidates_.clear();
    floor_ = 0;
}

BlockTile::BlockTile(const std::vector<Block>& top) : size(top.size()) {
    if (top.empty()) return;
    std::ranges::copy(top, room.begin());
    firstStart = std::ranges::min(top, {}, &Block::start).start;
    const auto [first, last] = std::ranges::minmax(top, {}, &Block::end);
    ends = {first.end, last.end};
}

void BlockTile::absorb(const BlockTile& later) {
    // TopBlocks keeps a table by site, so it gets numbers of its own for the few that are here.
    std::vector<SiteIndex> sites;
    std::unordered_map<SiteIndex, SiteIndex> numbers;
    TopBlocks top(kBlocks);
    for (const std::span<const Block> part : {blocks(), later.blocks()}) {
        for (Block block : part) {
            const auto [number, isNew] = numbers.try_emplace(block.site, sites.size());
            if (isNew) sites.push_back(block.site);
            block.site = number->second;
            top.offerEnded(block);
        }
    }
    size = 0;
    for (Block block : top.best()) {
        block.site = sites[block.site];
        room[size++] = block;
    }
    firstStart = std::min(firstStart, later.firstStart);
    ends = {std::min(ends.begin, later.ends.begin), std::max(ends.end, later.ends.end)};
}

}  // namespace tidemark::server

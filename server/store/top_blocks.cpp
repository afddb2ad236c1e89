#include "server/store/top_blocks.hpp"

#include <algorithm>

namespace tidemark::server {

void TopBlocks::add(const Block& block, double weight) {
    candidates_.push_back({block, weight});
    if (candidates_.size() >= 3 * limit_) prune();
}

void TopBlocks::prune() {
    std::ranges::sort(candidates_, [](const Candidate& a, const Candidate& b) {
        return a.weight != b.weight ? a.weight > b.weight : a.block.id < b.block.id;
    });
    const std::size_t share = std::max<std::size_t>(limit_ / 8, 1);
    std::size_t withinShares = 0;
    for (const Candidate& candidate : candidates_) {
        if (candidate.block.site >= sites_.size()) sites_.resize(candidate.block.site + 1);
        if (sites_[candidate.block.site].seen++ < share) ++withinShares;
    }
    for (const Candidate& candidate : candidates_) sites_[candidate.block.site].seen = 0;

    std::size_t spare = limit_ - std::min(limit_, withinShares);
    std::vector<Candidate> kept;
    kept.reserve(3 * limit_);
    for (const Candidate& candidate : candidates_) {
        SiteShare& site = sites_[candidate.block.site];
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
            if (site.floor == 0) sitesWithFloors_.push_back(candidate.block.site);
            site.floor = std::max(site.floor, candidate.weight);
        }
    }
    candidates_ = std::move(kept);
    for (const Candidate& candidate : candidates_) sites_[candidate.block.site].seen = 0;
}

std::vector<Block> TopBlocks::best() {
    prune();
    std::vector<Block> blocks(candidates_.size());
    std::ranges::transform(candidates_, blocks.begin(), &Candidate::block);
    return blocks;
}

void TopBlocks::clear() {
    for (const SiteIndex site : sitesWithFloors_) sites_[site].floor = 0;
    sitesWithFloors_.clear();
    candidates_.clear();
    floor_ = 0;
}

BlockTile::BlockTile(std::vector<Block> top) : blocks(std::move(top)) {
    if (blocks.empty()) return;
    firstStart = std::ranges::min(blocks, {}, &Block::start).start;
    const auto [first, last] = std::ranges::minmax(blocks, {}, &Block::end);
    ends = {first.end, last.end};
}

void BlockTile::absorb(const BlockTile& later) {
    TopBlocks top(kBlocks);
    for (const Block& block : blocks) top.offerEnded(block);
    for (const Block& block : later.blocks) top.offerEnded(block);
    blocks = top.best();
    firstStart = std::min(firstStart, later.firstStart);
    ends = {std::min(ends.begin, later.ends.begin), std::max(ends.end, later.ends.end)};
}

}  // namespace tidemark::server

// Picks the weightiest blocks from a stream of them, without letting a few sites crowd out the
// rest.
#pragma once

#include <array>

#include "server/model/block.hpp"

namespace tidemark::server {

// Bytes x time, such that empty and instant blocks still rank among themselves.
inline double weightOf(std::uint64_t size, Time duration) {
    return static_cast<double>(static_cast<std::int64_t>(size) + 1) *
           static_cast<double>(duration + protocol::kBlockTimeStep);
}

class TopBlocks {
public:
    // A site gets more than an eighth of `limit` only if no other wants the room.
    explicit TopBlocks(std::size_t limit) : limit_(limit) {}

    [[gnu::always_inline]] void offer(const Block& block, double weight) {
        if (weight <= floor_) return;
        if (block.site < places_.size() && weight <= shares_[places_[block.site]].floor) return;
        add(Block(block), weight);  // a copy, so that the caller's can stay in registers
    }
    [[gnu::always_inline]] void offerEnded(const Block& block) {
        offer(block, weightOf(block.size, block.end - block.start));
    }

    // The best so far, weightiest first.
    std::vector<Block> best();
    void clear();

private:
    struct Candidate {
        Block block;
        double weight = 0;
    };
    struct SiteShare {
        double floor = 0;  // a block this light has been turned away
        std::uint32_t seen = 0;
        SiteIndex site = 0;
    };

    void add(const Block& block, double weight);
    SiteShare& shareOf(SiteIndex site);
    void prune();

    std::size_t limit_;
    double floor_ = 0;
    std::vector<Candidate> candidates_;
    std::vector<std::uint32_t> places_;  // by site: in `shares_`, or 0 if it has had no candidate
    std::vector<SiteShare> shares_{1};
};

// The blocks that matter most among those that ended in one stretch of the stream.
struct BlockTile {
    static constexpr std::size_t kBlocks = 256;

    BlockTile() = default;
    explicit BlockTile(const std::vector<Block>& top);
    void absorb(const BlockTile& later);
    std::span<const Block> blocks() const { return std::span(room).first(size); }

    Time firstStart = 0;
    TimeRange ends;
    std::size_t size = 0;
    std::array<Block, kBlocks> room;
};

}  // namespace tidemark::server

#include "server/query/lane_packer.hpp"

#include <cmath>
#include <unordered_map>

#include "server/base/hash.hpp"

namespace tidemark::server {
namespace {

// The parts of all lanes that one site may take while others wait.
constexpr double kPreferredShare = 0.75;
constexpr double kOtherShare = 0.25;

class Lanes {
public:
    Lanes(const Columns& columns, int count)
        : view_(columns.range()),
          cellWidth_(std::max<Time>(std::llround(columns.width()), 1)),
          taken_(count) {}

    // Takes the first lane with room, from `firstChoice` on and around.
    bool place(const Block& block, std::size_t firstChoice = 0) {
        const Cells cells{cellOf(block.start), cellOf(block.end)};
        for (std::size_t step = 0; step < taken_.size(); ++step) {
            const std::size_t lane = (firstChoice + step) % taken_.size();
            const auto next = std::ranges::lower_bound(taken_[lane], cells.first, {}, &Cells::last);
            if (next != taken_[lane].end() && next->first <= cells.last) continue;
            taken_[lane].insert(next, cells);
            bars_.push_back({block, static_cast<int>(lane)});
            return true;
        }
        return false;
    }

    // The part of all lanes that `block` would take.
    double shareOf(const Block& block) const {
        return static_cast<double>(cellOf(block.end) - cellOf(block.start) + 1) /
               static_cast<double>(cellOf(view_.end) - cellOf(view_.begin) + 1) /
               static_cast<double>(taken_.size());
    }

    std::vector<LifetimeBar> takeBars() { return std::move(bars_); }

private:
    struct Cells {
        Time first;
        Time last;
    };

    // Cells are a column wide, but stay put while the view slides.
    Time cellOf(Time time) const { return std::clamp(time, view_.begin, view_.end) / cellWidth_; }

    TimeRange view_;
    Time cellWidth_;
    std::vector<std::vector<Cells>> taken_;  // by lane, in order
    std::vector<LifetimeBar> bars_;
};

// The blocks that there is room for, in the order in which they got it.
std::vector<Block> choose(const std::vector<Block>& pinned, const std::vector<Block>& preferred,
                          const std::vector<Block>& others, Lanes trial) {
    std::vector<Block> chosen;
    std::vector<const Block*> waiting;
    std::unordered_map<SiteIndex, double> shares;
    const auto offer = [&](const Block& block, double mostShare) {
        double& share = shares[block.site];
        if (share > 0 && share + trial.shareOf(block) > mostShare) {
            waiting.push_back(&block);
        } else if (trial.place(block)) {
            share += trial.shareOf(block);
            chosen.push_back(block);
        }
    };
    for (const Block& block : pinned)
        if (trial.place(block)) chosen.push_back(block);
    for (const Block& block : preferred) offer(block, kPreferredShare);
    for (const Block& block : others) offer(block, kOtherShare);
    for (const Block* block : waiting)
        if (trial.place(*block)) chosen.push_back(*block);
    return chosen;
}

bool startsFirst(const Block& a, const Block& b) {
    return std::tie(a.start, a.id) < std::tie(b.start, b.id);
}

// In order of start, blocks that fit at all fit in the fewest lanes.
std::vector<LifetimeBar> packTightly(std::vector<Block> blocks, Lanes lanes) {
    std::ranges::sort(blocks, startsFirst);
    for (const Block& block : blocks) lanes.place(block);
    return lanes.takeBars();
}

// An ended block's lane depends on its id, not on its neighbours, so it stays from frame to frame.
std::vector<LifetimeBar> packSteadily(std::vector<Block> blocks, Lanes lanes, bool crowded) {
    const auto ended = std::stable_partition(blocks.begin(), blocks.end(), [](const Block& block) {
        return block.end == Block::kAlive;
    });
    std::sort(blocks.begin(), ended, startsFirst);
    if (!crowded) std::sort(ended, blocks.end(), startsFirst);
    for (auto block = blocks.begin(); block != blocks.end(); ++block)
        lanes.place(*block, crowded && block >= ended ? mixHash(0, block->id) >> 32 : 0);
    return lanes.takeBars();
}

}  // namespace

std::vector<LifetimeBar> packLanes(const std::vector<Block>& pinned,
                                   const std::vector<Block>& preferred,
                                   const std::vector<Block>& others, const Columns& columns,
                                   int lanes) {
    if (lanes <= 0) return {};
    const Lanes empty(columns, lanes);
    const std::vector<Block> chosen = choose(pinned, preferred, others, empty);
    const bool crowded = chosen.size() < pinned.size() + preferred.size() + others.size();
    std::vector<LifetimeBar> bars = packSteadily(chosen, empty, crowded);

    // Steadiness may cost a crowded view some of its lesser bars, but none of its main ones.
    const std::size_t vital = crowded ? std::min<std::size_t>(lanes, chosen.size()) : chosen.size();
    const auto isShown = [&](const Block& block) {
        return std::ranges::any_of(bars, [&](const auto& bar) { return bar.block.id == block.id; });
    };
    const bool keepsVital =
        bars.size() == chosen.size() ||
        (crowded && std::ranges::all_of(std::span(chosen).first(vital), isShown));
    return keepsVital ? bars : packTightly(chosen, empty);
}

}  // namespace tidemark::server

// The blocks of a BlockSet that were all live at one instant, one by one.
#pragma once

#include "server/query/holders.hpp"
#include "server/query/replay.hpp"

namespace tidemark::server {

// When they were live. For the end of the capture it is Block::kAlive.
Time instantOf(const Capture& capture, const BlockSet& set);
bool isPeakInGap(const Capture& capture, const Scope& scope);

class LiveBlocks {
public:
    // It takes neither the set's scope nor its filter into account, but to find the peak. In a gap
    // it has no blocks; of a peak in one, those that outlived the gap.
    LiveBlocks(const Capture& capture, const BlockSet& set, const std::stop_token& stop);
    LiveBlocks(const LiveBlocks&) = delete;
    LiveBlocks& operator=(const LiveBlocks&) = delete;

    // In no order. Their ends read as Block::kAlive.
    template <class Visit>
    void forEach(Visit visit) const {
        if (view_ == nullptr) return;
        view_->forEach([&](const Block& block) {
            if (allocatedIn_.contains(allocationTime(block))) visit(block);
        });
    }
    Time allocationTime(const Block& block) const { return origins_->of(block); }

    // The first stage that may end some of them.
    std::size_t nextStage() const { return nextStage_; }

private:
    void goToTime(const Capture& capture, Time time, const std::stop_token& stop);
    void goToPeak(const Capture& capture, const BlockSet& set, const std::stop_token& stop);

    std::optional<Replay> replay_;
    const LiveView* view_ = nullptr;
    const Origins* origins_ = nullptr;
    TimeRange allocatedIn_ = kAllTime;
    std::size_t nextStage_ = 0;
};

inline constexpr std::uint64_t kNoBudget = ~std::uint64_t{0};
// How far a list of blocks looks ahead for their ends, in events.
inline constexpr std::uint64_t kListEndsBudget = 4'000'000;

// For those of `blocks` that have no end yet. They were live at `seen`, and up to stage `first`.
void findEnds(const Capture& capture, std::span<Block> blocks, std::size_t first, Time seen,
              std::uint64_t budget, const std::stop_token& stop);

}  // namespace tidemark::server

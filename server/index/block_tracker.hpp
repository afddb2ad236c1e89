// Turns a chunk's events into BlockEvents. It adds what the live set does not know: weights, which
// frees are of temporaries, and when a continued block was first allocated.
#pragma once

#include "server/index/blocks_by_id.hpp"
#include "server/model/replay_state.hpp"

namespace tidemark::server {

class BlockTracker {
public:
    BlockTracker() = default;
    explicit BlockTracker(ReplayState state);
    ReplayState state() const;

    // Takes in the sites and threads that are new since the last call.
    void learn(const Catalog& catalog);
    // Throws FormatError if a block continues nothing.
    void check(const MemoryDetail& detail, const Catalog& catalog) const;

    // Applies `events`, which `live` has admitted, and calls visit(BlockEvent, Block). A Cut comes
    // as a Free, since its Continue may be in the next chunk; lastFree() gives it again then.
    template <class Visit>
    void play(BlocksById& live, std::span<const MemoryEvent> events, Visit visit);
    // Goes on from the blocks that are live after a gap.
    void leapTo(BlocksById& live);
    // For a block that comes or goes with no event of its own.
    BlockEvent eventFor(const Block& block, BlockEvent::Kind kind, Time time,
                        std::uint64_t position) const;

    // For a free that play() visits: false if no Continue can follow, and lastFree() is not kept.
    bool mayBeCut(const BlockEvent& free) const {
        return hasContinuingSites_ || free.position == lastPosition_;
    }
    const BlockEvent& lastFree() const { return state_.lastFree; }
    const Origins& origins() const { return state_.origins; }

private:
    [[gnu::always_inline]] protocol::Counting countingOf(SiteIndex site) const {
        return site < counting_.size() ? counting_[site] : protocol::Counting{};
    }
    BlockEvent continuation(BlockEvent event);
    Time takeOrigin(BlockId block, Time ownStart);

    ReplayState state_;
    SiteIndex knownSites_ = 0;
    bool hasContinuingSites_ = false;
    std::uint64_t lastPosition_ = 0;            // of the events at hand
    std::vector<protocol::Counting> counting_;  // by site, up to the last that is not the default
    std::vector<BlockId> newest_;               // by thread: its last allocation, while that lives
};

template <class Visit>
[[gnu::always_inline]] inline void BlockTracker::play(BlocksById& live,
                                                      std::span<const MemoryEvent> events,
                                                      Visit visit) {
    std::uint64_t position = live.view().position();
    lastPosition_ = position + events.size() - 1;
    const auto eventOf = [&](const MemoryEvent& event, const Block& block) {
        return BlockEvent{.time = event.time,
                          .start = block.start,
                          .block = event.block,
                          .size = event.size,
                          .address = *block.address,
                          .site = event.site,
                          .thread = event.thread,
                          .allocatingThread = block.thread,
                          .weight = countingOf(event.site).weight,
                          .position = position++};
    };
    const auto allocate = [&](const MemoryEvent& event, const Block& block)
        __attribute__((always_inline)) {
        BlockEvent made = eventOf(event, block);
        if (countingOf(event.site).continues) [[unlikely]]
            made = continuation(made);
        else if (countingOf(event.site).earlier) [[unlikely]]
            made.kind = BlockEvent::Kind::Present;
        else
            newest_[event.thread] = event.block;
        visit(made, block);
    };
    const auto release = [&](const MemoryEvent& event, const Block& block)
        __attribute__((always_inline)) {
        BlockEvent made = eventOf(event, block);
        made.kind = BlockEvent::Kind::Free;
        made.temporary = newest_[block.thread] == block.id;
        if (made.temporary) newest_[block.thread] = 0;
        if (countingOf(event.site).continues) [[unlikely]]
            made.start = takeOrigin(block.id, block.start);
        if (mayBeCut(made)) state_.lastFree = made;
        visit(made, block);
    };
    live.apply(events, allocate, release);
    if (events.empty()) return;
    state_.afterGap = false;
    if (!events.back().isFree) state_.lastFree.site = 0;
}

}  // namespace tidemark::server

#include "server/index/block_tracker.hpp"

#include "server/model/checks.hpp"

namespace tidemark::server {

BlockTracker::BlockTracker(ReplayState state) : state_(std::move(state)) {
    for (const auto& [thread, block] : std::exchange(state_.newestBlocks, {})) {
        newest_.resize(thread + 1);
        newest_[thread] = block;
    }
}

ReplayState BlockTracker::state() const {
    ReplayState state = state_;
    for (ThreadIndex thread = 0; thread < newest_.size(); ++thread)
        if (newest_[thread] != 0) state.newestBlocks.emplace_back(thread, newest_[thread]);
    return state;
}

void BlockTracker::learn(const Catalog& catalog) {
    for (; knownSites_ < catalog.sites.size(); ++knownSites_) {
        const protocol::Counting counting = catalog.sites[knownSites_].counting();
        if (counting == protocol::Counting{}) continue;
        counting_.resize(knownSites_);
        counting_.push_back(counting);
        hasContinuingSites_ = hasContinuingSites_ || counting.continues;
    }
    newest_.resize(catalog.threads.size());
}

void BlockTracker::check(const MemoryDetail& detail, const Catalog& catalog) const {
    const auto continues = [this](SiteIndex site) { return countingOf(site).continues; };
    if (std::ranges::none_of(detail.sites, continues)) return;
    bool unknown = state_.afterGap;
    SiteIndex freed = state_.lastFree.site;
    for (const MemoryEvent& event : detail.batch.events) {
        if (!event.isFree && continues(event.site) && !unknown) {
            const Site& before = catalog.sites[freed];
            const Site& after = catalog.sites[event.site];
            require(before.pool == after.pool && before.weight == after.weight,
                    "a block is not the rest of the one freed before it");
        }
        unknown = false;
        freed = event.isFree ? event.site : 0;
    }
}

void BlockTracker::leapTo(BlocksById& live) {
    std::ranges::fill(newest_, 0);
    std::erase_if(state_.origins.starts_,
                  [&](const auto& origin) { return !live.contains(origin.first); });
    state_.lastFree = {};
    state_.afterGap = true;
}

BlockEvent BlockTracker::eventFor(const Block& block, BlockEvent::Kind kind, Time time,
                                  std::uint64_t position) const {
    const protocol::Counting& counting = countingOf(block.site);
    return {.time = time,
            .start = counting.continues ? state_.origins.of(block) : block.start,
            .block = block.id,
            .size = block.size,
            .address = *block.address,
            .site = block.site,
            .thread = kind == BlockEvent::Kind::Vanish ? 0 : block.thread,
            .allocatingThread = block.thread,
            .weight = counting.weight,
            .kind = kind,
            .position = position};
}

BlockEvent BlockTracker::continuation(BlockEvent event) {
    const BlockEvent& cut = state_.lastFree;
    const bool cutInGap = cut.site == 0;
    event.kind = cutInGap ? BlockEvent::Kind::Present : BlockEvent::Kind::Continue;
    if (cutInGap) return event;
    event.start = state_.origins.starts_[event.block] = cut.start;
    if (cut.temporary && cut.allocatingThread == event.thread) newest_[event.thread] = event.block;
    return event;
}

Time BlockTracker::takeOrigin(BlockId block, Time ownStart) {
    const auto origin = state_.origins.starts_.extract(block);
    return origin ? origin.mapped() : ownStart;
}

}  // namespace tidemark::server

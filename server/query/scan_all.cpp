// Merges the scan of blocks with that of the other events.
#include <bitset>
#include <deque>

#include "server/query/blocks_by_address.hpp"
#include "server/query/event_stream.hpp"
#include "server/query/scan.hpp"

namespace tidemark::server {
namespace {

// Gives a block to the accesses of captures from before these named one.
class AccessMatcher {
public:
    AccessMatcher(const Capture& capture, EventKinds kinds) : catalog_(capture.catalog) {
        if (capture.timeline.accessesNameBlocks || (kinds & eventKinds<protocol::Access>()) == 0)
            return;
        for (const PoolInfo& pool : capture.overview.pools)
            pools_[pool.definition.id] = pool.accesses != 0;
        needed_ = pools_.any();
    }

    void follow(std::span<const BlockEvent> events) {
        if (!needed_) return;
        for (const BlockEvent& event : events) {
            const PoolId pool = catalog_.sites[event.site].pool;
            if (!pools_[pool]) continue;
            if (event.adds())
                live_.add(pool, event.address, sizeOfOne(event.size, event.weight), event.block);
            else
                live_.remove(pool, event.address);
        }
    }

    void match(Event& event) {
        auto* access = std::get_if<protocol::Access>(&event);
        if (!needed_ || access == nullptr) return;
        if (const BlockId* block = live_.find(access->pool, access->address))
            access->block = *block;
    }

private:
    const Catalog& catalog_;
    std::bitset<protocol::kMaxPools> pools_;
    bool needed_ = false;
    BlocksByAddress<BlockId> live_;
};

// What an event must come before: the block event at a position, or else a block's free.
struct Deadline {
    std::uint64_t position = 0;
    BlockId block = 0;
};

Deadline deadlineOf(const Event& event) {
    if (const auto* access = std::get_if<protocol::Access>(&event))
        return {access->position, access->position == 0 ? access->block : 0};
    if (const auto* label = std::get_if<protocol::FreeLabel>(&event)) return {0, label->block};
    return {};
}

class Merger {
public:
    Merger(const Capture& capture, const TimeRange& range, EventKinds kinds,
           const BlockVisitor& visitBlocks, const EventVisitor& visitEvent,
           const std::stop_token& stop)
        : events_(capture, range, kinds, stop),
          matcher_(capture, kinds),
          visitBlocks_(visitBlocks),
          visitEvent_(visitEvent) {}

    void take(std::span<const BlockEvent> batch) {
        if (window_.empty() && !isDue(batch.back().time)) return pass(batch);
        std::size_t passed = 0;
        for (std::size_t index = 0; index < batch.size(); ++index) {
            const BlockEvent& next = batch[index];
            if (next.kind == BlockEvent::Kind::Continue) continue;
            // Earlier events leave at once, so the window holds those of one step at most.
            while (mustYield(next) || isDue(next.time)) {
                if (!mustYield(next)) {
                    widenWindow();
                    continue;
                }
                pass(batch.subspan(passed, index - passed));
                passed = index;
                passOldest();
            }
        }
        pass(batch.subspan(passed));
    }

    void finish() {
        while (!window_.empty() || !events_.done()) {
            if (window_.empty()) widenWindow();
            passOldest();
        }
    }

private:
    // Whether the stream's next event may have come before a block event of that time.
    bool isDue(Time blockTime) const {
        return !events_.done() && events_.nextTime() < blockTime + protocol::kBlockTimeStep;
    }

    bool mustYield(const BlockEvent& next) const {
        if (window_.empty()) return false;
        if (window_.front().first < next.time) return true;
        if (!positions_.empty() && positions_.front() <= next.position) return true;
        return !next.adds() && awaited_.contains(next.block);
    }

    void widenWindow() {
        const Time time = events_.nextTime();
        const Event& event = window_.emplace_back(time, events_.take()).second;
        const auto [position, block] = deadlineOf(event);
        if (position != 0) positions_.push_back(position);
        if (block != 0) ++awaited_[block];
    }

    void passOldest() {
        Event& event = window_.front().second;
        const auto [position, block] = deadlineOf(event);
        if (position != 0) positions_.pop_front();
        if (block != 0 && --awaited_[block] == 0) awaited_.erase(block);
        matcher_.match(event);
        visitEvent_(event);
        window_.pop_front();
    }

    void pass(std::span<const BlockEvent> events) {
        if (events.empty()) return;
        matcher_.follow(events);
        visitBlocks_(events);
    }

    EventStream events_;
    AccessMatcher matcher_;
    const BlockVisitor& visitBlocks_;
    const EventVisitor& visitEvent_;
    std::deque<std::pair<Time, Event>> window_;
    // The deadlines of the events in the window.
    std::deque<std::uint64_t> positions_;
    std::unordered_map<BlockId, std::size_t> awaited_;
};

}  // namespace

void scanAll(const Capture& capture, const TimeRange& range, EventKinds kinds,
             const BlockVisitor& visitBlocks, const EventVisitor& visitEvent,
             const std::stop_token& stop) {
    Merger merger(capture, range, kinds, visitBlocks, visitEvent, stop);
    scanBlocks(
        capture, range, [&](std::span<const BlockEvent> batch) { merger.take(batch); }, stop);
    merger.finish();
}

}  // namespace tidemark::server

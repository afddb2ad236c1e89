// Merges the scan of blocks with that of the other events.
#include <deque>
#include <unordered_map>

#include "server/query/event_stream.hpp"
#include "server/query/scan.hpp"

namespace tidemark::server {
namespace {

// What an event must come before: the block event at a position, or else a block's free.
struct Deadline {
    std::uint64_t position = 0;
    BlockId block = 0;
};

Deadline deadlineOf(const Event& event) {
    if (const auto* access = std::get_if<protocol::Access>(&event)) return {access->position, 0};
    if (const auto* label = std::get_if<protocol::FreeLabel>(&event)) return {0, label->block};
    return {};
}

class Merger {
public:
    Merger(const Capture& capture, const TimeRange& range, EventKinds kinds,
           const BlockVisitor& visitBlocks, const EventVisitor& visitEvent,
           const std::stop_token& stop)
        : events_(capture, range, kinds, stop),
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
        const Event& event = window_.front().second;
        const auto [position, block] = deadlineOf(event);
        if (position != 0) positions_.pop_front();
        if (block != 0 && --awaited_[block] == 0) awaited_.erase(block);
        visitEvent_(event);
        window_.pop_front();
    }

    void pass(std::span<const BlockEvent> events) {
        if (!events.empty()) visitBlocks_(events);
    }

    EventStream events_;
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

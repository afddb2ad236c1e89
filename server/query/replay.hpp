// Rebuilds the live blocks of an earlier instant, from the stream's nearest checkpoint.
#pragma once

#include "server/query/stages.hpp"

namespace tidemark::server {

class Replay {
public:
    using EndVisitor = std::function<void(const Block&)>;
    using LeapVisitor = std::function<void(const BlockEvent&, const Block&)>;

    // Stands after the first `stages` stages.
    Replay(const Capture& capture, std::size_t stages, std::stop_token stop);

    // Tells of the blocks that end on the way.
    void runTo(std::size_t stages, const EndVisitor& onEnd);
    // These stop inside the next stage, so nothing can follow them.
    void runThroughTime(Time time);
    void runThroughBlock(BlockId allocated);

    // For a caller that walks the stages itself. `visit` is as in BlockTracker::play().
    template <class Visit>
    void play(std::span<const MemoryEvent> events, Visit visit) {
        admit(events);
        tracker_.play(live_, events, visit);
    }
    // Tells of the blocks that vanish, and then of those that appear.
    void leap(std::size_t stage, const LeapVisitor& visit);

    BlockEvent presence(const Block& block, Time time) const;

    const LiveView& live() const { return live_.view(); }
    const BlockTracker& tracker() const { return tracker_; }

private:
    void load(const CheckpointRef& checkpoint);
    void admit(std::span<const MemoryEvent> events);
    void skip(std::span<const MemoryEvent> events);

    const Capture& capture_;
    std::stop_token stop_;
    BlocksById live_;
    BlockTracker tracker_;
    std::size_t stages_ = 0;
};

}  // namespace tidemark::server

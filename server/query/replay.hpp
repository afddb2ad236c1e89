// Rebuilds the live blocks of an earlier instant, from the stream's nearest checkpoint.
#pragma once

#include "server/query/stages.hpp"
#include "server/store/live_set.hpp"

namespace tidemark::server {

class Replay {
public:
    using EndVisitor = std::function<void(const Block&)>;

    // Stands after the first `stages` stages.
    Replay(const Capture& capture, std::size_t stages, std::stop_token stop);

    // Tells of the blocks that end on the way.
    void runTo(std::size_t stages, const EndVisitor& onEnd);
    // These stop inside the next stage, so nothing can follow them.
    void runThroughTime(Time time);
    void runThroughBlock(BlockId allocated);

    const LiveView& live() const { return live_.view(); }

private:
    std::size_t checkpointBefore(std::size_t stages) const;
    LiveSet load(const CheckpointRef& checkpoint) const;
    void play(std::span<const MemoryEvent> events, const EndVisitor& onEnd);

    const Capture& capture_;
    std::stop_token stop_;
    LiveSet live_;
    std::size_t stages_ = 0;
};

}  // namespace tidemark::server

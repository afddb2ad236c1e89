#include "server/query/replay.hpp"

#include "server/base/error.hpp"
#include "server/query/columns.hpp"

namespace tidemark::server {
namespace {

// Indexing skips a checkpoint that it has no need of, so a fault in one shows only here.
[[noreturn]] void failOn(const protocol::FormatError& error) {
    throw Error(std::string("a checkpoint of the capture is damaged: ") + error.what());
}

}  // namespace

Replay::Replay(const Capture& capture, std::size_t stages, std::stop_token stop)
    : capture_(capture), stop_(std::move(stop)) {
    const CheckpointRef& checkpoint = checkpointBefore(capture, stages);
    load(checkpoint);
    visitStages(capture, {checkpoint.stages, stages}, stop_,
                [this](std::size_t, std::span<const MemoryEvent> events) { skip(events); });
    stages_ = stages;
}

void Replay::load(const CheckpointRef& checkpoint) try {
    const Catalog& catalog = capture_.catalog;
    const Stage state = capture_.memory.after(checkpoint.stages);
    std::vector<Block> blocks;
    blocks.reserve(state.liveBlocks);
    for (const ChunkRef& chunk : checkpoint.liveBlocks) {
        throwIfStopped(stop_);
        decodeLiveBlocks(capture_.reader->payload(chunk), catalog, blocks);
        require(blocks.size() <= state.liveBlocks, "it has more blocks than it says");
    }
    require(blocks.size() == state.liveBlocks, "it lacks some blocks");
    for (const Block& block : blocks)
        require(block.site < catalog.sites.size() && block.thread < catalog.threads.size(),
                "a block has an undefined site or thread");
    live_ = {std::move(blocks), state.nextBlock};
    tracker_ = BlockTracker(checkpoint.tracker);
    tracker_.learn(catalog);
} catch (const protocol::FormatError& error) {
    failOn(error);
}

void Replay::admit(std::span<const MemoryEvent> events) try {
    live_.admit(live().nextBlock, events);
} catch (const protocol::FormatError& error) {
    failOn(error);
}

void Replay::skip(std::span<const MemoryEvent> events) {
    play(events, [](const BlockEvent&, const Block&) {});
}

// It takes the position of the last event, so that an access which follows that follows it too.
BlockEvent Replay::presence(const Block& block, Time time) const {
    return tracker_.eventFor(block, BlockEvent::Kind::Present, time, live().position() - 1);
}

void Replay::leap(std::size_t stage, const LeapVisitor& visit) {
    const BlocksById earlier = std::move(live_);
    const BlockTracker earlierTracker = std::move(tracker_);
    load(checkpointBefore(capture_, stage + 1));
    const Time gapBegin = gapBefore(capture_, stage).begin;
    earlier.forEachMissingFrom(live_, capture_.memory.after(stage).end, [&](const Block& block) {
        visit(earlierTracker.eventFor(block, BlockEvent::Kind::Vanish, gapBegin,
                                      earlier.view().position()),
              block);
    });
    const Time gapEnd = capture_.memory.stages[stage].end;
    live().forEach([&](const Block& block) { visit(presence(block, gapEnd), block); },
                   earlier.view().nextBlock);
}

void Replay::runTo(std::size_t stages, const EndVisitor& onEnd) {
    const auto tell = [&](const BlockEvent& event, const Block& block) {
        if (!event.adds()) onEnd(block);
    };
    const auto take = [&](std::size_t stage, std::span<const MemoryEvent> events) {
        if (events.empty())
            leap(stage, tell);
        else
            play(events, tell);
    };
    visitStages(capture_, {stages_, stages}, stop_, take);
    stages_ = stages;
}

void Replay::runThroughTime(Time time) {
    if (capture_.memory.stages[stages_].isLeap()) return;
    const auto detail = capture_.memoryDetail(stages_);
    skip(eventsUpTo(detail->batch.events, time));
}

void Replay::runThroughBlock(BlockId allocated) {
    const auto detail = capture_.memoryDetail(stages_);
    const std::vector<MemoryEvent>& events = detail->batch.events;
    const auto allocation = std::ranges::find(events, allocated, &MemoryEvent::block);
    if (allocation != events.end()) skip({events.begin(), allocation + 1});
}

}  // namespace tidemark::server

#include "server/query/replay.hpp"

#include "server/error.hpp"
#include "server/query/columns.hpp"

namespace tidemark::server {
namespace {

// Indexing skips a checkpoint that it has no need of, so a fault in one shows only here.
[[noreturn]] void failOn(const protocol::FormatError& error) {
    throw Error(std::string("a checkpoint of the capture is damaged: ") + error.what());
}

void ignore(const Block& /*block*/) {}

}  // namespace

Replay::Replay(const Capture& capture, std::size_t stages, std::stop_token stop)
    : capture_(capture), stop_(std::move(stop)) {
    const CheckpointRef& checkpoint = capture.memory.checkpoints[checkpointBefore(stages)];
    live_ = load(checkpoint);
    stages_ = checkpoint.stages;
    runTo(stages, ignore);
}

std::size_t Replay::checkpointBefore(std::size_t stages) const {
    const auto isBefore = [stages](const CheckpointRef& ref) { return ref.stages <= stages; };
    return capture_.memory.checkpoints.partitionPoint(isBefore) - 1;
}

LiveSet Replay::load(const CheckpointRef& checkpoint) const try {
    const Stage state = capture_.memory.after(checkpoint.stages);
    std::vector<Block> blocks;
    blocks.reserve(state.liveBlocks);
    for (const ChunkRef& chunk : checkpoint.liveBlocks) {
        throwIfStopped(stop_);
        decodeLiveBlocks(capture_.reader->payload(chunk), capture_.catalog, blocks);
        require(blocks.size() <= state.liveBlocks, "it has too many blocks");
    }
    require(blocks.size() == state.liveBlocks, "it lacks some blocks");
    for (const Block& block : blocks)
        require(block.site < capture_.catalog.sites.size(), "a block has an undefined site");
    return {std::move(blocks), state.nextBlock};
} catch (const protocol::FormatError& error) {
    failOn(error);
}

void Replay::play(std::span<const MemoryEvent> events, const EndVisitor& onEnd) try {
    live_.admit(live().nextBlock, events);
    live_.apply(
        events, [](const MemoryEvent&) {}, onEnd);
} catch (const protocol::FormatError& error) {
    failOn(error);
}

void Replay::runTo(std::size_t stages, const EndVisitor& onEnd) {
    const auto take = [&](std::size_t stage, std::span<const MemoryEvent> events) {
        if (!events.empty()) return play(events, onEnd);
        LiveSet later = load(capture_.memory.checkpoints[checkpointBefore(stage + 1)]);
        live_.forEachMissingFrom(later, capture_.memory.after(stage).end, onEnd);
        live_ = std::move(later);
    };
    visitStages(capture_, {stages_, stages}, stop_, take);
    stages_ = stages;
}

void Replay::runThroughTime(Time time) {
    if (capture_.memory.stages[stages_].isLeap()) return;
    const auto detail = capture_.memoryDetail(stages_);
    const std::vector<MemoryEvent>& events = detail->batch.events;
    play({events.begin(), std::ranges::upper_bound(events, time, {}, &MemoryEvent::time)}, ignore);
}

void Replay::runThroughBlock(BlockId allocated) {
    const auto detail = capture_.memoryDetail(stages_);
    const std::vector<MemoryEvent>& events = detail->batch.events;
    const auto allocation = std::ranges::find(events, allocated, &MemoryEvent::block);
    if (allocation != events.end()) play({events.begin(), allocation + 1}, ignore);
}

}  // namespace tidemark::server

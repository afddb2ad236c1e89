#include "server/output/export/walk.hpp"

#include "server/query/columns.hpp"

namespace tidemark::server {
namespace {

std::deque<WalkedGap> gapsOf(const Capture& capture) {
    const MemoryIndex& memory = capture.memory;
    std::deque<WalkedGap> gaps;
    std::span<const TimeRange> spots = capture.blindSpots;
    std::size_t checkpoint = 0;
    for (const Gap& gap : capture.overview.gaps) {
        if (gap.kind == Gap::Kind::Lost) continue;
        WalkedGap& walked = gaps.emplace_back(WalkedGap{gap});
        if (spots.empty() || spots.front().begin != gap.range.begin) continue;
        const bool closed = spots.front().end != Block::kAlive;
        if (closed && spots.front().end != gap.range.end) continue;
        walked.eventsMissing = true;
        spots = spots.subspan(1);
        if (closed) {
            while (!memory.checkpoints[checkpoint].resumption) ++checkpoint;
            walked.checkpoint = &memory.checkpoints[checkpoint++];
        }
        const std::size_t stages = closed ? walked.checkpoint->stages : memory.stages.size();
        for (std::size_t stage = 0; stage < stages; ++stage)
            walked.blockEventsBefore += memory.stages[stage].chunk.events;
    }
    return gaps;
}

class Walk {
public:
    Walk(ProcessExport& process, WalkVisitor& visitor)
        : process_(process), visitor_(visitor), gaps_(gapsOf(process.capture)) {}

    void add(const BlockEvent& event) {
        passGapsBefore(event.time + protocol::kBlockTimeStep);
        const bool inGap = event.kind == BlockEvent::Kind::Vanish ||
                           (event.kind == BlockEvent::Kind::Present && event.block < resumedAt_);
        blockEvents_ += !inGap;
        TextIndex label = 0;
        if (!event.adds() && !freeLabels_.empty())
            if (const auto known = freeLabels_.extract(event.block)) label = known.mapped();
        visitor_.block({event, process_.capture.catalog.sites[event.site], label, inGap});
    }

    void add(const Event& event) {
        passGapsBefore(timeOf(event));
        if (const auto* label = std::get_if<protocol::FreeLabel>(&event))
            freeLabels_[label->block] = static_cast<TextIndex>(label->label);
        else
            visitor_.event(event);
    }

    void passGapsBefore(Time time) {
        for (; !gaps_.empty(); gaps_.pop_front()) {
            const WalkedGap& gap = gaps_.front();
            if (gap.gap.range.begin >= time || gap.blockEventsBefore > blockEvents_) return;
            if (gap.checkpoint != nullptr) resumedAt_ = gap.checkpoint->resumption->start.nextBlock;
            visitor_.gap(gap);
        }
    }

private:
    ProcessExport& process_;
    WalkVisitor& visitor_;
    std::deque<WalkedGap> gaps_;
    std::unordered_map<BlockId, TextIndex> freeLabels_;
    std::uint64_t blockEvents_ = 0;
    BlockId resumedAt_ = 0;
};

}  // namespace

void walk(ProcessExport& process, EventKinds kinds, WalkVisitor& visitor) {
    Walk walker(process, visitor);
    const auto addBlocks = [&](std::span<const BlockEvent> events) {
        throwIfStopped(process.run.stop);
        for (const BlockEvent& event : events) walker.add(event);
        process.run.progress.advance(events.size());
    };
    const auto addEvent = [&](const Event& event) {
        walker.add(event);
        process.run.progress.advance(1);
    };
    scanAll(process.capture, kAllTime, kinds | eventKinds<protocol::FreeLabel>(), addBlocks,
            addEvent, process.run.stop);
    walker.passGapsBefore(Block::kAlive);
}

}  // namespace tidemark::server

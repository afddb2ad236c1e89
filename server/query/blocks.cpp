#include "server/query/blocks.hpp"

#include "server/query/block_filter.hpp"
#include "server/query/columns.hpp"
#include "server/query/live_blocks.hpp"
#include "server/query/scan.hpp"
#include "server/query/shares.hpp"

namespace tidemark::server {
namespace {

// Keeps the largest blocks that it is shown, of those that pass a filter.
class Largest {
public:
    Largest(BlockFilter filter, const BlockTest& accepts, std::size_t limit)
        : filter_(std::move(filter)), accepts_(accepts), limit_(limit) {}

    void operator()(const Block& block) {
        if (!filter_.passes(block) || (accepts_ && !accepts_(block))) return;
        if (heap_.size() == limit_) {
            if (!comesFirst(block, heap_.front())) return;
            std::ranges::pop_heap(heap_, comesFirst);
            heap_.pop_back();
        }
        heap_.push_back(block);
        std::ranges::push_heap(heap_, comesFirst);
    }

    std::vector<Block> take() {
        std::ranges::sort_heap(heap_, comesFirst);
        return std::move(heap_);
    }

private:
    static bool comesFirst(const Block& a, const Block& b) {
        return a.size != b.size ? a.size > b.size : a.id < b.id;
    }

    BlockFilter filter_;
    const BlockTest& accepts_;
    std::size_t limit_;
    std::vector<Block> heap_;
};

std::vector<Block> listLive(const Capture& capture, const BlockSet& set, Largest& largest,
                            const std::stop_token& stop) {
    const LiveBlocks live(capture, set, stop);
    live.forEach(std::ref(largest));
    std::vector<Block> blocks = largest.take();
    if (live.nextStage() < capture.memory.stages.size())
        findEnds(capture, blocks, live.nextStage(), instantOf(capture, set), kListEndsBudget, stop);
    return blocks;
}

std::vector<Block> listAllocated(const Capture& capture, const TimeRange& range, Largest& largest,
                                 const std::stop_token& stop) {
    const auto offer = [&](const Block& block) {
        if (range.contains(block.start) && capture.catalog.sites[block.site].allocates())
            largest(block);
    };
    const StageRange stages = stagesIn(capture, range);
    if (stages.last < stages.first) return {};
    Replay replay(capture, stages.first, stop);
    replay.runTo(stages.last, offer);
    replay.live().forEach(offer);
    std::vector<Block> blocks = largest.take();
    if (stages.last < capture.memory.stages.size())
        findEnds(capture, blocks, stages.last, capture.memory.after(stages.last).end,
                 kListEndsBudget, stop);
    return blocks;
}

std::vector<Block> listTemporaries(const Capture& capture, const TimeRange& range, Largest& largest,
                                   const std::stop_token& stop) {
    const auto offer = [&](std::span<const BlockEvent> events) {
        for (const BlockEvent& free : events)
            if (free.temporary)
                largest({free.block, free.site, free.allocatingThread, free.size, free.address,
                         free.start, free.time});
    };
    scanBlocks(capture, range, offer, stop);
    return largest.take();
}

std::optional<Block> findIn(const LiveView& live, BlockId id) {
    std::optional<Block> found;
    live.forEach([&](const Block& block) { found = block; }, id, id + 1);
    return found;
}

}  // namespace

std::vector<Block> listBlocks(const Capture& capture, const BlockSet& set,
                              const std::vector<SiteIndex>& sites, std::size_t limit,
                              const std::stop_token& stop, const BlockTest& accepts) {
    throwIfStopped(stop);
    if (limit == 0 || sites.empty()) return {};
    BlockFilter filter(capture, set.filter, set.scope);
    filter.keepOnly(sites);
    Largest largest(std::move(filter), accepts, limit);
    if (set.isLive()) return listLive(capture, set, largest, stop);
    return isOfTemporaries(set) ? listTemporaries(capture, summedRangeOf(set), largest, stop)
                                : listAllocated(capture, summedRangeOf(set), largest, stop);
}

std::optional<Block> findBlock(const Capture& capture, BlockId id, const std::stop_token& stop) {
    throwIfStopped(stop);
    const MemoryIndex& memory = capture.memory;
    if (id == 0 || id >= memory.live.nextBlock) return std::nullopt;
    if (std::optional<Block> alive = findIn(memory.live, id)) return alive;

    const std::size_t born =
        memory.stages.partitionPoint([id](const Stage& stage) { return stage.nextBlock <= id; });
    const bool inGap = memory.stages[born].isLeap();
    const std::size_t next = inGap ? born + 1 : born;
    Replay replay(capture, next, stop);
    if (!inGap) replay.runThroughBlock(id);
    std::optional<Block> block = findIn(replay.live(), id);
    if (block) findEnds(capture, {&*block, 1}, next, memory.after(next).end, kNoBudget, stop);
    return block;
}

}  // namespace tidemark::server

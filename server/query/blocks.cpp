#include "server/query/blocks.hpp"

#include "server/query/columns.hpp"
#include "server/query/replay.hpp"

namespace tidemark::server {
namespace {

// How far a list looks ahead for the ends of its blocks.
constexpr std::uint64_t kListEndsBudget = 4'000'000;
constexpr std::uint64_t kNoBudget = ~std::uint64_t{0};

// Keeps the largest blocks that it is shown, of those from certain sites.
class Largest {
public:
    Largest(std::vector<bool> sites, std::size_t limit) : sites_(std::move(sites)), limit_(limit) {}

    void operator()(const Block& block) {
        if (!sites_[block.site]) return;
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

    std::vector<bool> sites_;
    std::size_t limit_;
    std::vector<Block> heap_;
};

// For blocks that were live at `seen`, during or just before stage `first`.
void findEnds(const Capture& capture, std::span<Block> blocks, std::size_t first, Time seen,
              std::uint64_t budget, const std::stop_token& stop) {
    if (blocks.empty()) return;
    const MemoryIndex& memory = capture.memory;
    std::unordered_map<BlockId, Block*> open;
    for (Block& block : blocks) open.emplace(block.id, &block);
    const BlockId oldest = std::ranges::min(blocks, {}, &Block::id).id;
    const BlockId newest = std::ranges::max(blocks, {}, &Block::id).id;
    memory.live.forEach([&](const Block& alive) { open.erase(alive.id); }, oldest, newest + 1);

    protocol::MemoryBatch batch;
    bool leapt = false;
    for (std::size_t index = first; index < memory.stages.size() && !open.empty(); ++index) {
        const Stage& stage = memory.stages[index];
        leapt = leapt || stage.isLeap();
        if (!stage.isLeap() && stage.oldestFreed <= newest) {
            if (stage.chunk.cost() > budget) break;
            budget -= stage.chunk.cost();
            throwIfStopped(stop);
            capture.reader->scanMemory(stage.chunk, capture.catalog, batch);
            for (const MemoryEvent& event : batch.events) {
                if (event.block > newest || event.block < oldest || !event.isFree) continue;
                if (const auto ended = open.extract(event.block)) ended.mapped()->end = event.time;
            }
        }
        if (!leapt) seen = std::max(seen, stage.end);
    }
    for (const auto& [id, block] : open) {
        block->end = std::max(block->start, seen);
        block->endKnown = false;
    }
}

std::vector<Block> listAtTime(const Capture& capture, Time time, Largest& largest,
                              const std::stop_token& stop) {
    if (isBlindAt(capture, time)) return {};
    const std::size_t over = stagesUpTo(capture, time);
    if (over == capture.memory.stages.size()) {
        capture.memory.live.forEach(std::ref(largest));
        return largest.take();
    }
    Replay replay(capture, over, stop);
    replay.runThroughTime(time);
    replay.live().forEach(std::ref(largest));
    std::vector<Block> blocks = largest.take();
    findEnds(capture, blocks, over, time, kListEndsBudget, stop);
    return blocks;
}

// Many events may share the peak's time, so this follows the figures as the Ledger did.
BlockId peakMaker(const Capture& capture, const ScopeHistory& history) {
    const auto detail = capture.memoryDetail(history.stagesToPeak - 1);
    const protocol::Totals& before = history.beforePeakStage;
    std::pair now(before.liveBytes(), before.nestedBytes);
    std::pair peak(before.peakBytes, before.nestedBytesAtPeak);
    BlockId maker = 0;
    for (const MemoryEvent& event : detail->batch.events) {
        const Site& site = capture.catalog.sites[event.site];
        if (!site.isIn(history.scope)) continue;
        (site.addsTo(history.scope) ? now.first : now.second) +=
            event.isFree ? -event.size : event.size;
        if (now <= peak) continue;
        peak = now;
        maker = event.block;
    }
    return maker;
}

Time peakTimeOf(const Overview& overview, const Scope& scope) {
    for (const protocol::Totals& place : overview.places)
        if (scope == Scope{Scope::Kind::Place, place.key}) return place.peakTime;
    for (const PoolInfo& pool : overview.pools)
        if (scope == Scope{Scope::Kind::Pool, pool.totals.key}) return pool.totals.peakTime;
    return overview.total.peakTime;
}

std::vector<Block> listAtPeak(const Capture& capture, const Scope& scope, Largest& largest,
                              const std::stop_token& stop) {
    const ScopeHistory* history = capture.memory.find(scope);
    if (history == nullptr || history->stagesToPeak == 0) return {};
    const Time time = peakTimeOf(capture.overview, scope);
    const std::size_t stage = history->stagesToPeak - 1;
    // Of a peak inside a gap, only the blocks that outlived the gap are known.
    const bool inGap = capture.memory.stages[stage].isLeap();
    const std::size_t next = inGap ? stage + 1 : stage;
    Replay replay(capture, next, stop);
    if (!inGap) replay.runThroughBlock(peakMaker(capture, *history));
    replay.live().forEach([&](const Block& block) {
        if (block.start <= time) largest(block);
    });
    std::vector<Block> blocks = largest.take();
    findEnds(capture, blocks, next, time, kListEndsBudget, stop);
    return blocks;
}

std::optional<Block> findIn(const LiveView& live, BlockId id) {
    std::optional<Block> found;
    live.forEach([&](const Block& block) { found = block; }, id, id + 1);
    return found;
}

}  // namespace

std::vector<Block> listBlocks(const Capture& capture, const BlockSet& set,
                              const std::vector<SiteIndex>& sites, std::size_t limit,
                              const std::stop_token& stop) {
    throwIfStopped(stop);
    if (limit == 0 || sites.empty()) return {};
    std::vector<bool> wanted = maskOf(capture, sites);
    for (SiteIndex site = 0; site < wanted.size(); ++site)
        wanted[site] = wanted[site] && capture.catalog.sites[site].isIn(set.scope);
    Largest largest(std::move(wanted), limit);

    if (set.kind == BlockSet::Kind::LiveAtTime)
        return listAtTime(capture, set.range.begin, largest, stop);
    if (set.kind == BlockSet::Kind::LiveAtPeak)
        return listAtPeak(capture, set.scope, largest, stop);
    if (set.kind == BlockSet::Kind::Allocated)
        Replay(capture, 0, stop).runTo(capture.memory.stages.size(), std::ref(largest));
    capture.memory.live.forEach([&](const Block& block) {
        if (set.kind != BlockSet::Kind::LeakedInRange ||
            (block.start >= set.range.begin && block.start <= set.range.end))
            largest(block);
    });
    return largest.take();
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

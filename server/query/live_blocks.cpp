#include "server/query/live_blocks.hpp"

#include "server/query/columns.hpp"

namespace tidemark::server {
namespace {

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

}  // namespace

Time instantOf(const Capture& capture, const BlockSet& set) {
    if (set.kind == BlockSet::Kind::LiveAtPeak) return peakTimeOf(capture.overview, set.scope);
    if (set.kind == BlockSet::Kind::LiveAtTime) return set.range.begin;
    return set.kind == BlockSet::Kind::KeptInRange ? set.range.end : Block::kAlive;
}

bool isPeakInGap(const Capture& capture, const Scope& scope) {
    const ScopeHistory* history = capture.memory.find(scope);
    return history != nullptr && history->stagesToPeak != 0 &&
           capture.memory.stages[history->stagesToPeak - 1].isLeap();
}

LiveBlocks::LiveBlocks(const Capture& capture, const BlockSet& set, const std::stop_token& stop) {
    if (set.kind == BlockSet::Kind::LeakedInRange || set.kind == BlockSet::Kind::KeptInRange)
        allocatedIn_ = set.range;
    if (set.kind == BlockSet::Kind::LiveAtPeak)
        goToPeak(capture, set, stop);
    else
        goToTime(capture, instantOf(capture, set), stop);
    if (!replay_) return;
    view_ = &replay_->live();
    origins_ = &replay_->tracker().origins();
}

void LiveBlocks::goToTime(const Capture& capture, Time time, const std::stop_token& stop) {
    if (isBlindAt(capture, time)) return;
    nextStage_ = stagesUpTo(capture, time);
    if (nextStage_ == capture.memory.stages.size()) {
        view_ = &capture.memory.live;
        origins_ = capture.memory.origins.get();
    } else {
        replay_.emplace(capture, nextStage_, stop).runThroughTime(time);
    }
}

void LiveBlocks::goToPeak(const Capture& capture, const BlockSet& set,
                          const std::stop_token& stop) {
    const ScopeHistory* history = capture.memory.find(set.scope);
    if (history == nullptr || history->stagesToPeak == 0) return;
    const bool inGap = isPeakInGap(capture, set.scope);
    nextStage_ = history->stagesToPeak - (inGap ? 0 : 1);
    replay_.emplace(capture, nextStage_, stop);
    if (inGap)
        allocatedIn_.end = instantOf(capture, set);
    else
        replay_->runThroughBlock(peakMaker(capture, *history));
}

void findEnds(const Capture& capture, std::span<Block> blocks, std::size_t first, Time seen,
              std::uint64_t budget, const std::stop_token& stop) {
    const MemoryIndex& memory = capture.memory;
    std::unordered_map<BlockId, Block*> open;
    for (Block& block : blocks)
        if (block.end == Block::kAlive) open.emplace(block.id, &block);
    if (open.empty()) return;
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

}  // namespace tidemark::server

#include "server/query/gpu_work.hpp"

#include <set>

#include "server/query/columns.hpp"
#include "server/query/event_stream.hpp"
#include "server/query/live_blocks.hpp"

namespace tidemark::server {
namespace {

using protocol::Access;

GpuWorkInfo infoOf(const Capture& capture, const protocol::GpuWork& work) {
    return {work.kind,
            work.device,
            work.stream,
            capture.catalog.texts[work.name],
            {work.start, work.start + work.duration},
            work.bytes,
            work.correlation,
            work.grid,
            work.block,
            work.launch.time,
            static_cast<ThreadIndex>(work.launch.thread),
            static_cast<StackIndex>(work.launch.stack),
            capture.catalog.texts[work.launch.zone]};
}

template <class Run>
bool overlaps(const Run& run, const TimeRange& range) {
    return run.begin <= range.end && run.end >= range.begin;
}

// By start.
std::vector<const SpanRun*> leavesIn(const Lane& lane, const TimeRange& range) {
    std::vector<const SpanRun*> leaves =
        lane.runs.cut([&](const SpanRun& run) { return overlaps(run, range); });
    std::erase_if(leaves, [&](const SpanRun* run) { return !overlaps(*run, range); });
    std::ranges::stable_sort(leaves, {}, &SpanRun::begin);
    return leaves;
}

// Visits the chunks that may have a Record with one of the `correlations`.
template <class Record, class Visit>
void visitCorrelated(const Capture& capture, const std::set<std::uint64_t>& correlations,
                     const std::stop_token& stop, Visit visit) {
    for (const std::size_t chunk : chunksWith(capture, eventKinds<Record>(), kAllTime)) {
        const auto [low, high] = capture.timeline.contents[chunk].correlations;
        const auto least = correlations.lower_bound(low);
        if (least == correlations.end() || *least > high) continue;
        throwIfStopped(stop);
        visit(capture.records(chunk));
    }
}

// Those of `ids` that are known to be live at some time in `range`.
std::vector<Block> blocksIn(const Capture& capture, const std::set<BlockId>& ids,
                            const TimeRange& range, const std::stop_token& stop) {
    std::vector<Block> blocks;
    const auto pick = [&](const Block& block) {
        if (ids.contains(block.id)) blocks.push_back(block);
    };
    capture.memory.live.forEach(pick, *ids.begin(), *ids.rbegin() + 1);
    if (blocks.size() == ids.size()) return blocks;

    blocks.clear();
    const StageRange stages = stagesIn(capture, range);
    Replay replay(capture, stages.first, stop);
    replay.runTo(stages.last, pick);
    replay.live().forEach(pick, *ids.begin(), *ids.rbegin() + 1);
    findEnds(capture, blocks, stages.last, range.begin, kListEndsBudget, stop);
    return blocks;
}

std::vector<GpuWorkInfo> workBehind(const Capture& capture,
                                    const std::vector<BlockAccess>& accesses, std::size_t limit,
                                    const std::stop_token& stop) {
    std::set<std::uint64_t> correlations;
    for (const BlockAccess& access : accesses)
        if (access.correlation != 0) correlations.insert(access.correlation);
    std::vector<GpuWorkInfo> found;
    visitCorrelated<protocol::GpuWork>(capture, correlations, stop, [&](const Records& records) {
        for (const protocol::GpuWork& work : records.gpu.work)
            if (correlations.contains(work.correlation)) found.push_back(infoOf(capture, work));
        std::ranges::stable_sort(found, {},
                                 [](const GpuWorkInfo& work) { return work.range.begin; });
        found.resize(std::min(found.size(), limit));
    });
    return found;
}

}  // namespace

std::optional<GpuWorkInfo> findGpuWork(const Capture& capture, std::size_t track,
                                       const TimeRange& span, const std::stop_token& stop) {
    if (track >= capture.timeline.tracks.size()) return std::nullopt;
    const SpanTrack& stream = capture.timeline.tracks[track].info;
    if (stream.kind != SpanTrack::Kind::GpuStream) return std::nullopt;
    std::optional<GpuWorkInfo> found;
    const auto rankOf = [&](const TimeRange& range) {
        return std::pair(range != span, range.begin);
    };
    std::set<std::uint32_t> read;
    for (const SpanRun* leaf : leavesIn(capture.timeline.tracks[track].rows.front(), span)) {
        if (found && leaf->begin > std::max(found->range.begin, span.begin)) break;
        if (!read.insert(leaf->chunk).second) continue;
        throwIfStopped(stop);
        const Records records = capture.records(leaf->chunk);
        for (const protocol::GpuWork& work : records.gpu.work) {
            const TimeRange range{work.start, work.start + work.duration};
            if (work.device == stream.device && work.stream == stream.stream &&
                overlaps(range, span) && (!found || rankOf(range) < rankOf(found->range)))
                found = infoOf(capture, work);
        }
    }
    return found;
}

std::vector<TouchedBlock> blocksTouchedBy(const Capture& capture, const GpuWorkInfo& work,
                                          const std::stop_token& stop) {
    if (work.correlation == 0) return {};
    std::set<std::pair<BlockId, protocol::AccessKind>> touches;
    std::set<BlockId> ids;
    Bounds<Time> times;
    visitCorrelated<Access>(capture, {work.correlation}, stop, [&](const Records& records) {
        for (const Access& access : records.timeline.accesses) {
            if (access.correlation != work.correlation || access.block == 0) continue;
            touches.emplace(access.block, access.kind);
            ids.insert(access.block);
            times.add(access.time);
        }
    });
    if (ids.empty()) return {};
    std::vector<Block> blocks =
        blocksIn(capture, ids, {times.low - protocol::kBlockTimeStep, times.high}, stop);
    std::ranges::sort(blocks, {}, &Block::id);
    std::vector<TouchedBlock> touched;
    for (const auto& [id, kind] : touches)
        for (const Block& block : std::span(std::ranges::lower_bound(blocks, id, {}, &Block::id),
                                            std::ranges::upper_bound(blocks, id, {}, &Block::id)))
            touched.push_back({block, kind});
    return touched;
}

BlockUses usesOf(const Capture& capture, const Block& block, std::size_t limit,
                 const std::stop_token& stop) {
    const bool ends = block.endKnown && block.end != Block::kAlive;
    const TimeRange life{block.startKnown ? block.start : kAllTime.begin,
                         ends ? block.end + protocol::kBlockTimeStep : kAllTime.end};
    BlockUses uses;
    const auto look = [&](const Records& records) {
        for (const Access& access : records.timeline.accesses) {
            if (access.block != block.id) continue;
            uses.lastAccess =
                uses.accessCount++ == 0 ? access.time : std::max(uses.lastAccess, access.time);
            uses.accesses.push_back({access.time, static_cast<ThreadIndex>(access.thread),
                                     access.address, access.kind, access.correlation});
        }
        std::ranges::stable_sort(uses.accesses, {}, &BlockAccess::time);
        uses.accesses.resize(std::min(uses.accesses.size(), limit));
        for (const protocol::FreeLabel& label : records.timeline.freeLabels)
            if (label.block == block.id) uses.freeLabel = capture.catalog.texts[label.label];
    };
    visitChunks(capture, eventKinds<Access, protocol::FreeLabel>(), life, stop, look);
    uses.work = workBehind(capture, uses.accesses, limit, stop);
    return uses;
}

}  // namespace tidemark::server

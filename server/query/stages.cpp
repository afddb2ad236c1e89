#include "server/query/stages.hpp"

#include "server/index/read_ahead.hpp"
#include "server/query/columns.hpp"

namespace tidemark::server {
namespace {

constexpr std::uint64_t kLongestCachedWalk = 2'200'000;

}  // namespace

std::size_t stagesUpTo(const Capture& capture, Time time) {
    return capture.memory.stages.partitionPoint(
        [time](const Stage& stage) { return stage.end <= time; });
}

StageRange stagesIn(const Capture& capture, const TimeRange& range) {
    const SharedLog<Stage>& stages = capture.memory.stages;
    return {stages.partitionPoint([&](const Stage& stage) { return stage.end < range.begin; }),
            stages.partitionPoint([&](const Stage& stage) { return stage.begin <= range.end; })};
}

std::uint64_t costOf(const Capture& capture, const StageRange& stages) {
    return capture.memory.after(stages.last).costSoFar -
           capture.memory.after(stages.first).costSoFar;
}

void scanStages(const Capture& capture, const StageRange& stages, const std::stop_token& stop,
                const StageVisitor& visit) {
    ReadAhead ahead;
    protocol::MemoryBatch batch;
    std::size_t started = stages.first;
    for (std::size_t index = stages.first; index < stages.last; ++index) {
        throwIfStopped(stop);
        for (; started < stages.last && ahead.pending() < ReadAhead::kDepth; ++started) {
            const Stage& stage = capture.memory.stages[started];
            if (stage.isLeap()) continue;
            ahead.start(stage.chunk.bytes, [&capture, &stage](protocol::MemoryBatch& into) {
                capture.reader->scanMemory(stage.chunk, capture.catalog, into);
            });
        }
        if (capture.memory.stages[index].isLeap()) {
            visit(index, {});
        } else {
            ahead.take(batch);
            visit(index, batch.events);
        }
    }
}

void visitStages(const Capture& capture, const StageRange& stages, const std::stop_token& stop,
                 const StageVisitor& visit) {
    if (costOf(capture, stages) > kLongestCachedWalk)
        return scanStages(capture, stages, stop, visit);
    for (std::size_t index = stages.first; index < stages.last; ++index) {
        throwIfStopped(stop);
        if (capture.memory.stages[index].isLeap())
            visit(index, {});
        else
            visit(index, capture.memoryDetail(index)->batch.events);
    }
}

std::span<const MemoryEvent> eventsUpTo(std::span<const MemoryEvent> events, Time time) {
    return {events.begin(), std::ranges::upper_bound(events, time, {}, &MemoryEvent::time)};
}

const CheckpointRef& checkpointBefore(const Capture& capture, std::size_t stages) {
    const SharedLog<CheckpointRef>& checkpoints = capture.memory.checkpoints;
    const auto isBefore = [stages](const CheckpointRef& ref) { return ref.stages <= stages; };
    return checkpoints[checkpoints.partitionPoint(isBefore) - 1];
}

TimeRange gapBefore(const Capture& capture, std::size_t leap) {
    const Time end = capture.memory.stages[leap].end;
    return {std::min(checkpointBefore(capture, leap + 1).resumption->gapBegin, end), end};
}

std::size_t sampleBefore(const Capture& capture, std::size_t stages) {
    const auto isBefore = [stages](const HoldingsSample& sample) {
        return sample.stages <= stages;
    };
    return capture.memory.holdings.partitionPoint(isBefore) - 1;
}

std::vector<protocol::Holding> holdingsAt(const Capture& capture, Time time,
                                          const std::stop_token& stop) {
    const MemoryIndex& memory = capture.memory;
    std::vector<protocol::Holding> held(memory.sites.size());
    const std::size_t over = stagesUpTo(capture, time);
    if (over == memory.stages.size()) {
        for (SiteIndex site = 1; site < held.size(); ++site)
            held[site] = memory.sites[site].state.live;
        return held;
    }
    const HoldingsSample& sample = memory.holdings[sampleBefore(capture, over)];
    memory.forEachHolding(sample, [&](const SiteHolding& one) { held[one.site] = one.holding; });
    std::vector<std::pair<std::uint32_t, SiteIndex>> weightsAndContainers(held.size());
    for (SiteIndex site = 1; site < held.size(); ++site)
        weightsAndContainers[site] = {capture.catalog.sites[site].weight,
                                      capture.catalog.sites[site].container};

    const StageRange rest{sample.stages, over + (memory.stages[over].begin <= time ? 1 : 0)};
    visitStages(capture, rest, stop, [&](std::size_t, std::span<const MemoryEvent> events) {
        for (const MemoryEvent& event : events) {
            if (event.time > time) break;
            const std::uint64_t sign = 1 - 2 * static_cast<std::uint64_t>(event.isFree);
            const auto [weight, container] = weightsAndContainers[event.site];
            held[event.site].count += sign * weight;
            held[event.site].bytes += sign * event.size;
            if (container != 0) held[container].lentBytes += sign * event.size;
        }
    });
    return held;
}

bool isBlindAt(const Capture& capture, Time time) { return isBlindIn(capture, {time, time}); }

bool isBlindIn(const Capture& capture, const TimeRange& range) {
    return std::ranges::any_of(capture.blindSpots, [&](const TimeRange& spot) {
        return spot.begin < range.end && range.begin < spot.end;
    });
}

std::vector<bool> maskOf(const Capture& capture, const std::vector<SiteIndex>& sites) {
    std::vector<bool> mask(capture.catalog.sites.size());
    for (const SiteIndex site : sites)
        if (site < mask.size()) mask[site] = true;
    return mask;
}

}  // namespace tidemark::server

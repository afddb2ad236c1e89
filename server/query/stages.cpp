#include "server/query/stages.hpp"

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

void visitStages(const Capture& capture, const StageRange& stages, const std::stop_token& stop,
                 const StageVisitor& visit) {
    const bool cached = costOf(capture, stages) <= kLongestCachedWalk;
    MemoryDetail scanned;
    for (std::size_t index = stages.first; index < stages.last; ++index) {
        throwIfStopped(stop);
        const Stage& stage = capture.memory.stages[index];
        if (stage.isLeap()) {
            visit(index, {});
        } else if (cached) {
            visit(index, capture.memoryDetail(index)->batch.events);
        } else {
            capture.reader->scanMemory(stage.chunk, capture.catalog, scanned);
            visit(index, scanned.batch.events);
        }
    }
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
    for (const auto& [site, holding] : sample.sites) held[site] = holding;
    std::vector<SiteIndex> containers(held.size());
    for (SiteIndex site = 1; site < held.size(); ++site)
        containers[site] = capture.catalog.sites[site].container;

    const StageRange rest{sample.stages, over + (memory.stages[over].begin <= time ? 1 : 0)};
    visitStages(capture, rest, stop, [&](std::size_t, std::span<const MemoryEvent> events) {
        for (const MemoryEvent& event : events) {
            if (event.time > time) break;
            const std::uint64_t sign = 1 - 2 * static_cast<std::uint64_t>(event.isFree);
            held[event.site].count += sign;
            held[event.site].bytes += sign * event.size;
            if (const SiteIndex container = containers[event.site]; container != 0)
                held[container].lentBytes += sign * event.size;
        }
    });
    return held;
}

bool isBlindAt(const Capture& capture, Time time) {
    return std::ranges::any_of(capture.blindSpots, [time](const TimeRange& spot) {
        return spot.begin < time && time < spot.end;
    });
}

std::vector<bool> maskOf(const Capture& capture, const std::vector<SiteIndex>& sites) {
    std::vector<bool> mask(capture.catalog.sites.size());
    for (const SiteIndex site : sites)
        if (site < mask.size()) mask[site] = true;
    return mask;
}

}  // namespace tidemark::server

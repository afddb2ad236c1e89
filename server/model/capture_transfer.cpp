// What the stored index holds of a capture: every member of every table.
#include "server/model/capture.hpp"

namespace tidemark::server {

TIDEMARK_TRANSFER(protocol::PoolDef, id, name, kind, device, parent)
TIDEMARK_TRANSFER(protocol::ThreadDef, id, systemId, name)
TIDEMARK_TRANSFER(protocol::Notice, time, text, kind)
TIDEMARK_TRANSFER(protocol::ScanInfo, time, pause, moment, nextBlock, failure, doubt, part, parts)
TIDEMARK_TRANSFER(protocol::Holder, parent, reach, inCycle, name, where, site, count, bytes)
TIDEMARK_TRANSFER(protocol::HeapScan, info, holders, shares, runs)
TIDEMARK_TRANSFER(protocol::ResidentInfo, time, moment, isEstimate, ownBytes, swapBytes, limitBytes,
                  endsInOomKill, releasableBytes, pinnedBytes, duration, allocator, arenas,
                  copiedBytes, copiers)
TIDEMARK_TRANSFER(protocol::ResidentPart, kind, name, bytes)
TIDEMARK_TRANSFER(protocol::ResidentBreakdown, info, parts, pins, copies)
TIDEMARK_TRANSFER(protocol::Process, recordingId, pid, name, commandLine, host, startUnixNs,
                  stackDepth, forkedFrom, sampleBytes, rank, keepBytes, origin, timeUnit, unknown,
                  parent, wasAttached)

TIDEMARK_TRANSFER(Gap, kind, range, description)
TIDEMARK_TRANSFER(PoolInfo, definition, totals, reserved, accesses)
TIDEMARK_TRANSFER(Failure, time, thread, pool, stack, bytes, liveBytes, reservedBytes,
                  deviceFreeBytes, deviceTotalBytes)
TIDEMARK_TRANSFER(MetricSummary, zone, name, count, sum, min, max)
TIDEMARK_TRANSFER(Overview, process, begin, end, ended, loading, gaps, events, total, places, pools,
                  counts, anomalyCounts, symbolProblems, notices, failures, snapshots, metrics)

TIDEMARK_TRANSFER(StackClasses, firsts, textHashes)
TIDEMARK_TRANSFER(SiteTable, keys, contexts)
TIDEMARK_TRANSFER(Catalog, texts, modulePaths, moduleBuildIds, addresses, lines, names, stacks,
                  stackClasses, pools, threads, sites, textIds, stackIds, threadIds, siteIds)

TIDEMARK_TRANSFER(ReplayState, newestBlocks, origins, lastFree, afterGap)
TIDEMARK_TRANSFER(Resumption, gapBegin, start, siteStates, end, timelineChunks)
TIDEMARK_TRANSFER(CheckpointRef, stages, liveBlocks, tracker, resumption)
TIDEMARK_TRANSFER(ScopeHistory, scope, liveBytes, stagesToPeak, beforePeakStage, spread)
TIDEMARK_TRANSFER(MemoryIndex, stages, checkpoints, holdings, siteHoldings, stretches, siteChanges,
                  shortLives, scopes, sites, live, origins, tiles, openTile)

TIDEMARK_TRANSFER(Lane, key, runs)
TIDEMARK_TRANSFER(Track, info, rows, waits)
TIDEMARK_TRANSFER(Counter, name, values)
TIDEMARK_TRANSFER(DeviceHistory, device, figures)
TIDEMARK_TRANSFER(TimelineIndex, chunks, contents, tracks, steps, stepList, marks, failures,
                  counters, reserved, devices, resident, openZones, zoneTotals, anomalies)

void Capture::transfer(Archive& archive) {
    archive(overview, blindSpots, unoutlined, endedAt, catalog, memory, timeline, scans,
            breakdowns);
}

// The pages' sizes come first and together, so that loading touches none of their entries.
void LiveView::transfer(Archive& archive) {
    const auto entriesOf = [](const LivePage& page) {
        return std::span(page.entries.get(), page.size.load());
    };
    const auto isLive = [this](const LivePage::Entry& entry) { return entry.freedIn > version; };
    std::vector<std::pair<BlockId, std::uint32_t>> heads;
    for (std::size_t slot = 0; slot < pages.size(); ++slot)
        if (pages[slot])
            heads.emplace_back(pages[slot]->firstId,
                               std::ranges::count_if(entriesOf(*pages[slot]), isLive));
    archive(version, nextBlock, count, heads);
    if (archive.isLoading()) {
        for (const auto& [firstId, size] : heads) {
            const std::shared_ptr<LivePage::Entry> entries = archive.table<LivePage::Entry>(size);
            pages.push(std::make_shared<const LivePage>(
                firstId, size, std::shared_ptr<LivePage::Entry[]>(entries, entries.get())));
        }
        return;
    }
    std::vector<LivePage::Entry> live(LivePage::kIds);
    for (std::size_t slot = 0; slot < pages.size(); ++slot) {
        if (!pages[slot]) continue;
        std::size_t kept = 0;
        for (const LivePage::Entry& entry : entriesOf(*pages[slot])) {
            live[kept] = entry;
            kept += isLive(entry) ? 1 : 0;
        }
        archive.startTable();
        archive.write<LivePage::Entry>(std::span(live).first(kept));
    }
}

}  // namespace tidemark::server

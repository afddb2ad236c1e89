// Writes out the live set, so that a reader can start here and still be exact.
#include <algorithm>

#include "client/collector/live_set.hpp"

namespace tidemark::client {

using namespace protocol;

namespace {

constexpr std::size_t kBlocksOrSitesPerChunk = 16384;

}  // namespace

void LiveSet::writeCheckpoint(Time time, std::vector<Zone> openZones,
                              std::vector<OutlineRun> outline) {
    stream_.beginCheckpoint(time, size());
    {
        const LongWork work(region_);  // but not for what follows, which may wait for a disk
        std::vector<PoolDef> pools;
        for (const Pool& pool : pools_) pools.push_back(pool.definition);
        dictionary_.restate(std::move(pools), [this](const Definitions& definitions) {
            stream_.addToCheckpoint(ChunkKind::Restated, definitions);
        });
        writeLiveBlocks();
        writeSiteStates();
    }
    stream_.endCheckpoint(
        {.total = ledger_.total(),
         .places = ledger_.places(),
         .pools = ledger_.pools(),
         .openZones = std::move(openZones),
         .outline = outline.empty() ? outline_.runs(ledger_) : std::move(outline)});
}

void LiveSet::writeLiveBlocks() {
    LiveBlocks chunk;
    const auto write = [&] {
        std::ranges::sort(chunk.blocks, {}, &LiveBlock::id);
        stream_.addToCheckpoint(ChunkKind::LiveBlocks, chunk);
        chunk.blocks.clear();
    };
    const auto add = [&](const LiveEntry& block) {
        chunk.blocks.push_back({block.id, block.start, block.address, block.size,
                                dictionary_.siteId(block.site),
                                dictionary_.threadId(block.thread())});
        if (chunk.blocks.size() == kBlocksOrSitesPerChunk) write();
    };
    for (Pool& pool : pools_) {
        pool.live.shrinkIfSparse();
        pool.live.forEach(add);
    }
    if (!chunk.blocks.empty()) write();
}

void LiveSet::writeSiteStates() {
    const std::vector<Index> sites = dictionary_.sitesOldestFirst();
    for (std::size_t first = 0; first < sites.size(); first += kBlocksOrSitesPerChunk) {
        SiteStates chunk;
        for (const Index site : std::span(sites).subspan(
                 first, std::min(kBlocksOrSitesPerChunk, sites.size() - first))) {
            chunk.sites.push_back(ledger_.siteState(site));
            chunk.sites.back().site = dictionary_.siteId(site);
        }
        stream_.addToCheckpoint(ChunkKind::SiteStates, chunk);
    }
}

}  // namespace tidemark::client

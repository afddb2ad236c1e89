#include "client/stream/checkpoint.hpp"

#include <algorithm>

namespace tidemark::client {

using namespace protocol;

namespace {

constexpr std::size_t kBlocksOrSitesPerChunk = 16384;

void writeLiveBlocks(PoolTable& pools, const Dictionary& dictionary, StreamWriter& stream) {
    LiveBlocks chunk;
    const auto write = [&] {
        std::ranges::sort(chunk.blocks, {}, &LiveBlock::id);
        stream.addToCheckpoint(ChunkKind::LiveBlocks, chunk);
        chunk.blocks.clear();
    };
    const auto add = [&](const LiveEntry& block) {
        chunk.blocks.push_back({block.id, block.start, block.address, block.size,
                                dictionary.siteId(block.site),
                                dictionary.threadId(block.thread())});
        if (chunk.blocks.size() == kBlocksOrSitesPerChunk) write();
    };
    for (Pool& pool : pools) {
        pool.live.shrinkIfSparse();
        pool.live.forEach(add);
    }
    if (!chunk.blocks.empty()) write();
}

void writeSiteStates(const Ledger& ledger, const Dictionary& dictionary, StreamWriter& stream) {
    const std::vector<Index> sites = dictionary.sitesOldestFirst();
    for (std::size_t first = 0; first < sites.size(); first += kBlocksOrSitesPerChunk) {
        SiteStates chunk;
        for (const Index site : std::span(sites).subspan(
                 first, std::min(kBlocksOrSitesPerChunk, sites.size() - first))) {
            chunk.sites.push_back(ledger.siteState(site));
            chunk.sites.back().site = dictionary.siteId(site);
        }
        stream.addToCheckpoint(ChunkKind::SiteStates, chunk);
    }
}

}  // namespace

void writeCheckpoint(BlocksByAddress& blocks, const Dictionary& dictionary, StreamWriter& stream,
                     Time time, std::vector<Zone> openZones, std::vector<OutlineRun> outline) {
    Ledger& ledger = blocks.ledger();
    stream.beginCheckpoint(time, blocks.size());
    {
        // This does not cover what follows, which may wait for a disk.
        const EventSource::Busy busy(blocks.source());
        std::vector<PoolDef> pools;
        for (const Pool& pool : blocks.pools()) pools.push_back(pool.definition);
        dictionary.restate(std::move(pools), [&](const Definitions& definitions) {
            stream.addToCheckpoint(ChunkKind::Restated, definitions);
        });
        writeLiveBlocks(blocks.pools(), dictionary, stream);
        writeSiteStates(ledger, dictionary, stream);
    }
    stream.endCheckpoint(
        {.total = ledger.total(),
         .places = ledger.places(),
         .pools = ledger.pools(),
         .openZones = std::move(openZones),
         .outline = outline.empty() ? blocks.outline().runs(ledger) : std::move(outline)});
}

}  // namespace tidemark::client

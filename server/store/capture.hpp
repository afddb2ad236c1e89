// What the store knows of a stream. The indexers edit one Capture, and a snapshot is a copy of it:
// every large member shares its storage with its copies. Only queries look inside.
#pragma once

#include "server/query/overview.hpp"
#include "server/store/chunk_reader.hpp"
#include "server/store/live_view.hpp"
#include "server/store/top_blocks.hpp"

namespace tidemark::server {

// One change to the live blocks: a Memory chunk, or the leap over a gap to a checkpoint.
struct Stage {
    ChunkRef chunk;  // with no events for a leap
    Time begin = 0;
    Time end = 0;
    BlockId oldestFreed = 0;
    // After it:
    BlockId nextBlock = 1;
    std::uint64_t liveBlocks = 0;
    std::uint64_t costSoFar = 0;

    bool isLeap() const { return chunk.events == 0; }
};

// Where a replay can start. There is one after each leap.
struct CheckpointRef {
    std::size_t stages = 0;  // that came before it
    std::vector<ChunkRef> liveBlocks;
};

// What the sites held. There is one after each leap.
struct HoldingsSample {
    std::size_t stages = 0;
    std::vector<std::pair<SiteIndex, protocol::Holding>> sites;
};

struct ScopeHistory {
    Scope scope;
    Series liveBytes;              // its runs' chunks are stages
    std::size_t stagesToPeak = 0;  // the last of these made the peak
    protocol::Totals beforePeakStage;
};

// Not renewed at a new peak: a site that has not changed since then held what it holds now.
struct SiteRecord {
    protocol::SiteState state;
    std::size_t stages = 0;
};

struct MemoryIndex {
    SharedLog<Stage> stages;
    SharedLog<CheckpointRef> checkpoints;
    SharedLog<HoldingsSample> holdings;
    SharedVector<ScopeHistory> scopes;
    SharedVector<SiteRecord> sites;
    LiveView live;
    Pyramid<BlockTile> tiles;
    std::shared_ptr<const BlockTile> openTile;

    // What the first `count` stages leave behind.
    Stage after(std::size_t count) const { return count == 0 ? Stage{} : stages[count - 1]; }
    const ScopeHistory* find(const Scope& scope) const {
        for (std::size_t index = 0; index < scopes.size(); ++index)
            if (scopes[index].scope == scope) return &scopes[index];
        return nullptr;
    }
};

struct Track {
    SpanTrack info;
    std::vector<Lane> rows;
    Lane waits;
};

struct OpenZone {
    std::size_t track = 0;
    std::uint32_t row = 0;
    SpanRun span;
};

struct Counter {
    TextIndex name = 0;
    Series values;
};

struct TimelineIndex {
    SharedLog<ChunkRef> chunks;  // Timeline and Gpu
    SharedVector<Track> tracks;
    Lane steps{{LaneKey::Kind::Steps}};
    Lane marks{{LaneKey::Kind::Marks}};
    SharedVector<Counter> counters;
    SharedVector<Series> reserved;  // by pool
    std::vector<OpenZone> openZones;
    std::vector<protocol::ZoneTotals> zoneTotals;
    std::vector<protocol::Anomaly> anomalies;
};

class Capture {
public:
    Overview overview;
    // Where detail is missing, in order. The last ends at Block::kAlive if no checkpoint followed.
    std::vector<TimeRange> blindSpots;
    Catalog catalog;
    MemoryIndex memory;
    TimelineIndex timeline;
    std::shared_ptr<ChunkReader> reader;

    // The last time that anything is known of.
    Time horizon() const { return cutOff() ? blindSpots.back().begin : overview.end; }
    bool cutOff() const { return !blindSpots.empty() && blindSpots.back().end == Block::kAlive; }

    // `stage` is no leap.
    std::shared_ptr<const MemoryDetail> memoryDetail(std::size_t stage) const {
        return reader->memory(memory.stages[stage].chunk, catalog);
    }
    std::shared_ptr<const TimelineDetail> timelineDetail(std::size_t chunk) const {
        return reader->timeline(timeline.chunks[chunk], catalog);
    }
};

}  // namespace tidemark::server

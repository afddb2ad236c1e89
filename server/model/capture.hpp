// What the store knows of a stream. The indexers edit one Capture, and a snapshot is a copy of it:
// every large member shares its storage with its copies. Only queries and exports look
// inside.
#pragma once

#include "server/model/chunk_reader.hpp"
#include "server/model/live_view.hpp"
#include "server/model/overview.hpp"
#include "server/model/pointer_scan.hpp"
#include "server/model/replay_state.hpp"
#include "server/model/resident.hpp"
#include "server/model/site_changes.hpp"
#include "server/model/site_records.hpp"
#include "server/model/top_blocks.hpp"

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
    Time tickEnd = 0;
    std::size_t stretches = 0;  // a chunk adds none if they would save little over its events
    // Of all pools, counted as the Ledger does.
    std::uint64_t allocations = 0;  // with the blocks from before an imported history
    std::uint64_t frees = 0;

    bool isLeap() const { return chunk.events == 0; }
};

// The rest of a checkpoint that closed a gap.
struct Resumption {
    Time gapBegin = 0;
    protocol::CheckpointStart start;
    std::vector<ChunkRef> siteStates;
    ChunkRef end;
    std::size_t timelineChunks = 0;  // that came before it
};

// Where a replay can start. There is one after each leap.
struct CheckpointRef {
    std::size_t stages = 0;  // that came before it
    std::vector<ChunkRef> liveBlocks;
    ReplayState tracker;
    std::optional<Resumption> resumption;  // after a leap
};

struct SiteHolding {
    SiteIndex site = 0;
    protocol::Holding holding;
};

// What the sites held: a stretch of MemoryIndex::siteHoldings. There is one after each leap.
struct HoldingsSample {
    std::size_t stages = 0;
    std::size_t first = 0;
    std::size_t last = 0;
};

struct ScopeHistory {
    Scope scope;
    Series liveBytes;              // its runs' chunks are stages
    std::size_t stagesToPeak = 0;  // the last of these made the peak
    protocol::Totals beforePeakStage;
    std::shared_ptr<const Spread> spread;  // of a pool that has had events
};

struct MemoryIndex {
    SharedLog<Stage> stages;
    SharedLog<CheckpointRef> checkpoints;
    SharedLog<HoldingsSample> holdings;
    SharedLog<SiteHolding> siteHoldings;
    SharedLog<Stretch> stretches;
    SharedLog<SiteChange> siteChanges;
    SharedVector<ShortLives> shortLives;  // in no order; some are empty
    SharedVector<ScopeHistory> scopes;
    SiteRecords sites;
    LiveView live;
    std::shared_ptr<const Origins> origins;
    Pyramid<BlockTile> tiles;
    std::shared_ptr<const BlockTile> openTile;

    // What the first `count` stages leave behind.
    Stage after(std::size_t count) const { return count == 0 ? Stage{} : stages[count - 1]; }
    template <class Visit>
    void forEachHolding(const HoldingsSample& sample, Visit visit) const {
        for (std::size_t index = sample.first; index < sample.last; ++index)
            visit(siteHoldings[index]);
    }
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
    protocol::Zone zone;  // resolved
};

struct Counter {
    TextIndex name = 0;
    Series values;
};

struct DeviceHistory {
    std::int32_t device = 0;
    std::array<Series, kDeviceFigures> figures;
};

struct TimelineIndex {
    SharedLog<ChunkRef> chunks;         // Timeline and Gpu
    SharedLog<ChunkContents> contents;  // of each of those
    SharedVector<Track> tracks;
    Lane steps{{LaneKey::Kind::Steps}};
    SharedLog<protocol::Step> stepList;
    Lane marks{{LaneKey::Kind::Marks}};
    Lane failures{{LaneKey::Kind::Failures}};
    SharedVector<Counter> counters;
    SharedVector<Series> reserved;  // by pool
    SharedVector<DeviceHistory> devices;
    Pyramid<ResidentRun> resident;
    std::vector<OpenZone> openZones;
    std::vector<protocol::ZoneTotals> zoneTotals;
    std::vector<protocol::Anomaly> anomalies;

    const DeviceHistory* find(std::int32_t device) const {
        for (std::size_t index = 0; index < devices.size(); ++index)
            if (devices[index].device == device) return &devices[index];
        return nullptr;
    }
};

class StoredIndex;

class Capture {
public:
    Overview overview;
    // Where detail is missing, in order. The last ends at Block::kAlive if no checkpoint followed.
    std::vector<TimeRange> blindSpots;
    // The parts of those for which no checkpoint has the outline of the live bytes.
    std::vector<TimeRange> unoutlined;
    Time endedAt = 0;  // as the End chunk says; GPU work may outlast it
    Catalog catalog;
    MemoryIndex memory;
    TimelineIndex timeline;
    std::vector<ScanPtr> scans;
    std::array<BreakdownPtr, protocol::kResidentMoments> breakdowns;  // by moment; may be null
    std::shared_ptr<ChunkReader> reader;
    std::shared_ptr<const StoredIndex> storedIn;  // null unless it was loaded from there

    // Transfers all of the above but the last two.
    void transfer(Archive& archive);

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
    Records records(std::size_t chunk) const {
        return reader->records(timeline.chunks[chunk], catalog);
    }
};

}  // namespace tidemark::server

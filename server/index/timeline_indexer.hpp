// Builds a capture's TimelineIndex.
#pragma once

#include "protocol/tally.hpp"
#include "server/model/capture.hpp"

namespace tidemark::server {

class TimelineIndexer {
public:
    explicit TimelineIndexer(Capture& capture);

    // These change nothing if they throw FormatError.
    void add(const protocol::Timeline& timeline, const ChunkRef& chunk);
    void add(const protocol::Gpu& gpu, const ChunkRef& chunk);
    // `checkpoint` has passed checkRecords().
    void restore(const protocol::CheckpointEnd& checkpoint, Time time);

    // Samples are written only when they change, so after a gap the last breakdown stands in for
    // one.
    void resumeResident(const ResidentBreakdown& last);

    const protocol::EventCounts& counts() const { return tally_.counts(); }
    // Brings the capture up to date; its overview has its pools.
    void publish();

private:
    void index(const Records& records, ChunkRef chunk);
    void addSpans(const LaneKey& key, const std::vector<SpanRun>& spans, std::size_t leaves);
    void addSamples(Series& series, const std::vector<Sample>& samples) const;
    void addSnapshots(const std::vector<protocol::DeviceSnapshot>& snapshots);
    void addResident(std::span<const ResidentSample> samples);
    void setOpenZones(const std::vector<protocol::Zone>& zones);
    std::size_t trackOf(const LaneKey& key);
    Lane& laneOf(const LaneKey& key);
    Series& reservedOf(PoolId pool);
    DeviceHistory* historyOf(std::int32_t device);
    void publishPools();
    void publishFailures();
    void publishMetrics();

    Overview& overview_;
    const Catalog& catalog_;
    TimelineIndex& index_;
    protocol::Tally tally_;
    std::map<LaneKey, std::size_t> tracks_;  // by the key of their first row
    std::unordered_map<TextIndex, std::size_t> counters_;
    std::unordered_map<std::int32_t, std::size_t> devices_;
    std::vector<std::uint64_t> accesses_ = std::vector<std::uint64_t>(protocol::kMaxPools);
    std::optional<Time> residentGapEnd_;  // until a sample follows that gap
    bool metricsChanged_ = false;
};

}  // namespace tidemark::server

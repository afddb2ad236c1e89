// Builds a capture's TimelineIndex.
#pragma once

#include "protocol/tally.hpp"
#include "server/store/capture.hpp"

namespace tidemark::server {

class TimelineIndexer {
public:
    explicit TimelineIndexer(Capture& capture);

    // These change nothing if they throw FormatError.
    void add(const protocol::Timeline& timeline, const ChunkRef& chunk);
    void add(const protocol::Gpu& gpu, const ChunkRef& chunk);
    void check(const protocol::CheckpointEnd& checkpoint) const;
    // `checkpoint` has been checked.
    void restore(const protocol::CheckpointEnd& checkpoint, Time time);

    const protocol::EventCounts& counts() const { return tally_.counts(); }
    // Brings the capture up to date; its overview has its pools.
    void publish();

private:
    void check(const std::vector<protocol::Zone>& openZones,
               const std::vector<protocol::Anomaly>& anomalies) const;
    void index(const TimelineDetail& detail, ChunkRef chunk);
    void addSpans(const LaneKey& key, const std::vector<SpanRun>& spans, std::size_t leaves);
    void addSamples(Series& series, const std::vector<Sample>& samples) const;
    void setOpenZones(const std::vector<protocol::Zone>& zones);
    std::size_t trackOf(const LaneKey& key);
    Lane& laneOf(const LaneKey& key);
    Series& reservedOf(PoolId pool);

    Overview& overview_;
    const Catalog& catalog_;
    TimelineIndex& index_;
    protocol::Tally tally_;
    std::map<LaneKey, std::size_t> tracks_;  // by the key of their first row
    std::unordered_map<TextIndex, std::size_t> counters_;
};

}  // namespace tidemark::server

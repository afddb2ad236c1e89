// What a capture holds as a whole: its process, totals, pools and gaps.
#pragma once

#include <algorithm>
#include <array>

#include "server/model/types.hpp"

namespace tidemark::server {

struct Gap {
    enum class Kind {
        JoinedLate,  // detail is missing; totals, peaks and live blocks are exact
        Skipped,     // likewise: the viewer fell behind or reconnected
        Damaged,     // likewise if a checkpoint follows; else the capture ends here
        Lost,        // the app dropped events; later figures may be wrong
        Trimmed,     // like JoinedLate: the recorder kept only the newest detail
    };
    Kind kind = Kind::JoinedLate;
    TimeRange range;
    std::string description;  // a sentence for the user
};

struct PoolInfo {
    protocol::PoolDef definition;
    protocol::Totals totals;
    std::optional<protocol::PoolReserved> reserved;  // for a pool that lies inside its parent
    std::uint64_t accesses = 0;                      // that this capture holds in detail
};

// An allocation that failed.
struct Failure {
    Time time = 0;
    ThreadIndex thread = 0;
    protocol::PoolDef pool;  // may never have had a block
    StackIndex stack = 0;
    std::uint64_t bytes = 0;
    std::uint64_t liveBytes = 0;      // in the pool
    std::uint64_t reservedBytes = 0;  // by the pool; 0 if it reserves none
    std::uint64_t deviceFreeBytes = 0;
    std::uint64_t deviceTotalBytes = 0;  // 0 if not known
};

// The values that the app measured under one name in zones of one name.
struct MetricSummary {
    std::string zone;  // empty outside any zone
    std::string name;
    std::uint64_t count = 0;
    double sum = 0;
    double min = 0;
    double max = 0;

    double mean() const { return count == 0 ? 0 : sum / static_cast<double>(count); }
};

// The blocks that lie inside another pool's, which the process's totals leave out.
struct NestedTotals {
    std::uint64_t allocations = 0;
    std::uint64_t allocatedBytes = 0;
};

struct Overview {
    protocol::Process process;
    Time begin = 0;  // negative if a zone or GPU work started before the recording
    Time end = 0;
    bool ended = false;  // the app closed the stream
    // This is a file's first picture, from its last checkpoint. The first gap is still being read.
    bool loading = false;
    std::vector<Gap> gaps;
    std::uint64_t events = 0;  // of all kinds, that this capture holds in detail
    protocol::Totals total;
    std::vector<protocol::Totals> places;
    std::vector<PoolInfo> pools;  // those that have had a block, by id
    protocol::EventCounts counts;
    std::array<std::uint64_t, protocol::kAnomalyKinds> anomalyCounts{};
    std::vector<std::string> symbolProblems;
    std::vector<protocol::Notice> notices;  // each text once
    std::vector<Failure> failures;          // the first 63 and the last; `counts` has their number
    std::vector<protocol::DeviceSnapshot> snapshots;  // the last of each device
    std::vector<MetricSummary> metrics;               // by zone, then name

    bool hasNotice(protocol::NoticeKind kind) const {
        return std::ranges::count(notices, kind, &protocol::Notice::kind) > 0;
    }
    // A file of one instant has no events to miss. Its gap only carries its totals.
    bool isOneInstant() const { return process.timeUnit == protocol::TimeUnit::None; }
    bool complete() const {
        return ended && (gaps.empty() || isOneInstant()) &&
               !hasNotice(protocol::NoticeKind::Missed);
    }
    std::string programName() const {
        return process.name.empty() ? "Unknown program" : process.name;
    }
    NestedTotals nested() const;
};

const Overview& overviewOf(const Capture& capture);

}  // namespace tidemark::server

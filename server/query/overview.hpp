// What a capture holds, as a whole. These are cheap.
#pragma once

#include <algorithm>
#include <array>

#include "server/query/types.hpp"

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

struct SourceFrame {
    std::string function;  // empty if unknown: show the module and offset
    std::string file;
    std::uint32_t line = 0;
    bool inlined = false;
    std::string module;  // its path
    std::uint64_t offset = 0;
};

// Innermost first, with inlined calls expanded.
std::vector<SourceFrame> framesOf(const Capture& capture, StackIndex stack);

struct SiteInfo {
    PoolId pool = 0;
    std::string poolName;
    StackIndex stack = 0;
    std::string label;
    std::string owner;
    std::string zone;
    std::string kind;  // how its blocks were made, such as "pitched"
    std::uint64_t stream = 0;
    protocol::Counting counting;
    SiteIndex container = 0;  // the site of the parent pool's block that its blocks start in
    std::int32_t place = protocol::kHost;  // a nested site's is its container's
};

SiteInfo describeSite(const Capture& capture, SiteIndex site);

// One more than the highest index of each kind.
struct IndexLimits {
    SiteIndex sites = 0;
    StackIndex stacks = 0;
    TextIndex texts = 0;
    ThreadIndex threads = 0;
};

IndexLimits indexLimitsOf(const Capture& capture);
// Equal texts have one index. It lives as long as the capture.
const std::string& textOf(const Capture& capture, TextIndex text);
// The first of the stacks that have the same functions, files and lines as `stack`.
StackIndex canonicalStack(const Capture& capture, StackIndex stack);
// By id, with those that have had no block.
std::vector<protocol::PoolDef> definedPools(const Capture& capture);

struct ThreadInfo {
    std::uint64_t systemId = 0;
    std::string name;
};

ThreadInfo describeThread(const Capture& capture, ThreadIndex thread);

struct ZoneSummary {
    std::string name;
    protocol::ZoneTotals totals;
    std::vector<MetricSummary> metrics;  // by name

    Time mean() const;
};

// Longest total first.
std::vector<ZoneSummary> zoneSummaries(const Capture& capture);

struct AnomalyGroup {
    protocol::AnomalyKind kind{};
    std::uint64_t count = 0;
    Time firstTime = 0;
    std::string poolName;
    std::uint64_t firstAddress = 0;
    StackIndex stack = 0;
    StackIndex earlierStack = 0;

    // In a named pool, 0 is an address like any other.
    bool hasAddress() const;
};

// Most frequent first.
std::vector<AnomalyGroup> anomalyGroups(const Capture& capture);

}  // namespace tidemark::server

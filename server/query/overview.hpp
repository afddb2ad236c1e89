// Descriptions of sites, stacks, threads, zones and anomalies. These queries are cheap.
#pragma once

#include "server/model/overview.hpp"
#include "server/model/stack_end.hpp"

namespace tidemark::server {

struct SourceFrame {
    std::string function;  // empty if unknown: show the module and offset
    std::string file;
    std::uint32_t line = 0;
    bool inlined = false;
    std::string module;  // its path
    std::uint64_t offset = 0;
    std::uint32_t repeats = 1;  // how many frames it stands for, once recursion is folded

    // Whole, unless it is a mark.
    StackEnd markedEnd() const { return module.empty() ? stackEndAt(offset) : StackEnd::Whole; }
    bool isMark() const { return markedEnd() != StackEnd::Whole; }
};

// Innermost first, with inlined calls expanded, and without a mark.
std::vector<SourceFrame> framesOf(const Capture& capture, StackIndex stack);
// The same with recursion folded, for display.
std::vector<SourceFrame> foldedFramesOf(const Capture& capture, StackIndex stack);
StackEnd stackEndOf(const Capture& capture, StackIndex stack);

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

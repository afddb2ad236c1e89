// What is worth changing in a program, and what that would save.
// docs/reference/findings.md defines each kind.
#pragma once

#include <functional>
#include <string_view>

#include "server/query/holders.hpp"

namespace tidemark::server {

enum class FindingKind {
    Growth,
    EarlyAllocation,
    LateFree,
    Idle,
    NeverUsed,
    Temporary,
    Fragmentation,
    OutOfMemory,
    CopyOnWrite,
};

std::string_view nameOf(FindingKind kind);   // "late_free"
std::string_view titleOf(FindingKind kind);  // "Late free"

// One figure behind a finding.
struct Evidence {
    std::string key;  // for programs: "bytes_per_step"
    std::int64_t value = 0;
    std::string caption;  // for people: "Growth per step"
    std::string text;     // "4.00 KiB"
};

// The peak of one scope, as recorded and with some lifetimes tightened.
struct Saving {
    Scope scope;
    std::string scopeName;  // "total", "device 0", or a pool's name
    std::uint64_t peakBefore = 0;
    std::uint64_t peakAfter = 0;

    std::uint64_t bytes() const { return peakBefore - peakAfter; }
};

struct Finding {
    FindingKind kind = FindingKind::Growth;
    std::uint64_t key = 0;  // the same for this finding in later snapshots
    std::uint64_t bytes = 0;
    // Whole sentences. They may hold the names of pools, which are the user's text.
    std::string message;  // with what it would save, if anything
    std::string advice;
    std::vector<Evidence> evidence;
    bool certain = true;  // else it rests on samples or on possible accesses, and says so

    PoolId pool = 0;
    std::string poolName;
    std::string label;  // empty if it has none, or several
    StackIndex stack = 0;

    // What shows it on the timeline.
    TimeRange range;
    std::vector<SiteIndex> sites;  // sorted
    std::vector<BlockId> blocks;   // a few, the most telling first; maybe none

    // Of growth, if a scan has seen its blocks: how many bytes of them were lost or held then.
    std::uint64_t lostBytes = 0;
    std::uint64_t heldBytes = 0;
    std::string heldBy;  // the holder of most of those

    // Who held the memory that ran out, or whose blocks pin segments. A few, largest first.
    std::vector<HolderGroup> holders;
    std::vector<std::uint64_t> pinnedBytes;  // of fragmentation: the free bytes that each pins
    // Of the kinds that rest on accesses: the total, the place and the pool, in that order.
    std::vector<Saving> savings;
};

struct FindingOptions {
    // Growth ignores this many steps. If unset, the first is ignored, and more if they look unlike
    // the rest.
    std::optional<std::uint64_t> warmUpSteps;
    bool growthOnly = false;
    TimeRange range = kAllTime;  // only what happens in it is judged
};

struct Slack;

struct Findings {
    std::vector<Finding> list;  // most bytes first
    // With every listed lifetime tightened: the total, then each place and pool concerned.
    std::vector<Saving> together;
    // Sentences on what could not be judged, or was left out.
    std::vector<std::string> caveats;
    // False if there were too few steps, or too little time, to tell growth from warm-up. The
    // first caveat then says so.
    bool judgedGrowth = true;
    std::shared_ptr<Slack> slack;  // for WhatIfCurve
};

// It may read the whole capture. `progress` is called on this thread, with values from 0 to 1.
Findings findFindings(const Capture& capture, const FindingOptions& options = {},
                      const std::stop_token& stop = {},
                      const std::function<void(double)>& progress = {});

// Goes by a finding's pool, stack and sites; the rest may not be filled in yet. An empty one
// wants all.
using Wanted = std::function<bool(const Finding&)>;

// The findings about a part of a program. They are chosen before each kind is cut down to a few.
Findings findWanted(const Capture& capture, const Wanted& wanted,
                    const FindingOptions& options = {}, const std::stop_token& stop = {},
                    const std::function<void(double)>& progress = {});

}  // namespace tidemark::server

// Turns a user's words into a question about one capture. Whatever does not fit throws an Error.
#pragma once

#include "server/output/report/report.hpp"

namespace tidemark::server {

// In the order of their enumerators.
inline const std::vector<std::string> kMetricNames{"live", "leaked", "allocated", "count",
                                                   "temporary"};
inline const std::vector<std::string> kGroupingNames{"site", "stack",  "label", "owner",
                                                     "zone", "thread", "pool",  "holder"};
inline const std::vector<std::string> kTreeOrderNames{"top-down", "bottom-up"};
inline const std::vector<std::string> kTableOrderNames{"total", "name",      "count", "mean", "min",
                                                       "max",   "allocated", "freed", "peak"};

inline const std::string& nameOf(Metric metric) { return kMetricNames[static_cast<int>(metric)]; }
inline const std::string& nameOf(Grouping by) { return kGroupingNames[static_cast<int>(by)]; }
inline const std::string& nameOf(TableOrder by) { return kTableOrderNames[static_cast<int>(by)]; }

// Here and below, an empty text was not given.
struct FilterWords {
    std::string text;
    std::vector<std::string> pools;
    std::string device;  // a number, or "host"
    std::string thread;  // a name or a system id
    std::string minSize;
    std::string maxSize;
};

// A device, or a single pool, has a peak of its own.
Scope scopeOf(const Capture& capture, const FilterWords& words);
Filter filterOf(const Capture& capture, const FilterWords& words);

protocol::Totals totalsOf(const Overview& overview, const Scope& scope);
std::string describe(const Overview& overview, const Scope& scope);  // "pool malloc"
std::string describe(const Capture& capture, const Filter& filter);  // "blocks that match \"x\""

// Each is a moment: "1.5s", "step:3", "mark:TEXT", "start", "peak" or "end".
struct TimeWords {
    std::string at;
    std::string from;
    std::string to;

    bool hasRange() const { return !from.empty() || !to.empty(); }
};

// From the start of one moment to the end of the other. `at` may name a step.
TimeRange rangeOf(const Capture& capture, const TimeWords& words, const Scope& scope);

Question questionOf(const Capture& capture, Metric metric, const TimeWords& words,
                    const Scope& scope, const Filter& filter);

}  // namespace tidemark::server

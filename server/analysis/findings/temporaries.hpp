// Finds the sites that allocate and at once free, many times.
#pragma once

#include "server/analysis/findings/site_groups.hpp"
#include "server/query/scan.hpp"

namespace tidemark::server {

class TemporaryFinder {
public:
    TemporaryFinder(const SiteGroups& groups, const TimeRange& range);

    // If not, the events could lead to no finding.
    bool needsEvents() const { return churn_.size() > 1; }
    void add(std::span<const BlockEvent> events);
    void finish(const Wanted& wanted, Findings& findings) const;

private:
    struct Churn {
        GroupIndex group = 0;
        std::uint64_t allocations = 0;
        // Of the temporary ones:
        std::uint64_t seen = 0;  // fewer than `count`, if sampled
        std::uint64_t count = 0;
        std::uint64_t bytes = 0;
        std::uint64_t largest = 0;
        BlockId largestBlock = 0;
        TimeRange range;
    };

    Finding describe(const Churn& churn) const;

    const SiteGroups& groups_;
    TimeRange range_;
    std::vector<std::uint32_t> places_;  // by group; 0 if it has too few temporaries
    std::vector<Churn> churn_;
};

}  // namespace tidemark::server

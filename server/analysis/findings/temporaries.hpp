// Finds the sites that allocate and at once free, many times.
#pragma once

#include "server/analysis/findings/site_groups.hpp"
#include "server/query/scan.hpp"

namespace tidemark::server {

class TemporaryFinder {
public:
    TemporaryFinder(const SiteGroups& groups, const TimeRange& range)
        : groups_(groups), range_(range), churn_(groups.size()) {}

    void add(std::span<const BlockEvent> events);
    void finish(const Wanted& wanted, Findings& findings) const;

private:
    struct Churn {
        std::uint64_t allocations = 0;
        // Of the temporary ones:
        std::uint64_t seen = 0;  // fewer than `count`, if sampled
        std::uint64_t count = 0;
        std::uint64_t bytes = 0;
        std::uint64_t largest = 0;
        BlockId largestBlock = 0;
        TimeRange range;
    };

    Finding describe(GroupIndex group) const;

    const SiteGroups& groups_;
    TimeRange range_;
    std::vector<Churn> churn_;
};

}  // namespace tidemark::server

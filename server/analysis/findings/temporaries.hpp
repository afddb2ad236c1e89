// Finds the sites that allocate and at once free, many times.
#pragma once

#include "server/analysis/findings/site_groups.hpp"
#include "server/model/site_changes.hpp"

namespace tidemark::server {

class TemporaryFinder {
public:
    TemporaryFinder(const SiteGroups& groups, const TimeRange& range);

    // The index has the sums of the whole run, so only a part of it needs its events.
    bool needsEvents() const { return range_ != kAllTime && !churn_.empty(); }
    void add(std::span<const BlockEvent> events);
    void finish(const Wanted& wanted, Findings& findings) const;

private:
    struct Churn {
        GroupIndex group = 0;
        std::uint64_t allocations = 0;
        std::uint64_t seen = 0;  // fewer than the count of `lives`, if sampled
        ShortLives lives;
    };

    Finding describe(const Churn& churn) const;

    const SiteGroups& groups_;
    TimeRange range_;
    std::vector<std::uint32_t> places_;  // by group, counted from 1; 0 if it has too few
    std::vector<Churn> churn_;
};

}  // namespace tidemark::server

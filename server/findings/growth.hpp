// Finds the sites whose live bytes keep rising.
#pragma once

#include "server/findings/readings.hpp"
#include "server/findings/site_groups.hpp"
#include "server/findings/trend.hpp"
#include "server/query/scan.hpp"

namespace tidemark::server {

class GrowthFinder {
public:
    GrowthFinder(const SiteGroups& groups, Readings readings);

    void add(std::span<const BlockEvent> events);
    // Every site that grows, in no order.
    std::vector<Finding> finish();

private:
    // A group has one for each window in which its reading changed.
    struct Window {
        std::size_t index = 0;
        std::int64_t floor = 0;
        std::int64_t ceiling = 0;
        std::int64_t last = 0;
    };
    struct Held {
        std::int64_t bytes = 0;  // less what a child pool's blocks take up
        bool changed = false;    // since the last reading
    };
    struct Candidate {
        GroupIndex group = 0;
        Rise rise;
        std::uint64_t bytes = 0;
        std::uint64_t finalBytes = 0;
        std::size_t lastReading = 0;
    };

    std::size_t firstReadingOf(std::size_t window) const;
    void change(GroupIndex group, std::int64_t bytes);
    void read();
    std::vector<Level> levelsOf(GroupIndex group) const;
    std::optional<Candidate> judge(GroupIndex group) const;
    std::uint64_t leastBytes(const SiteGroup& group) const;
    Finding describe(const Candidate& candidate) const;

    const SiteGroups& groups_;
    Readings readings_;
    std::size_t windows_;
    std::size_t reading_ = 0;  // the next
    std::size_t window_ = 0;
    std::vector<Held> held_;
    std::vector<GroupIndex> changed_;
    std::vector<std::vector<Window>> histories_;
};

}  // namespace tidemark::server

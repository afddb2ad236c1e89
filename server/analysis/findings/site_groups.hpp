// The sites that one finding may speak of: those of one pool and one stack, deep recursion or line
// of Python, with labels that are alike.
#pragma once

#include "server/analysis/findings/findings.hpp"
#include "server/model/capture.hpp"
#include "server/query/ranking.hpp"

namespace tidemark::server {

using GroupIndex = std::uint32_t;  // 0 for none

struct SiteGroup {
    std::uint64_t key = 0;  // depends on text only
    PoolId pool : 28 = 0;
    bool lends : 1 = false;    // its blocks hold a child pool's
    bool imports : 1 = false;  // Python made them while importing libraries
    bool isOfGpuDriver : 1 = false;
    bool sampled : 1 = false;
    SiteIndex firstSite = 0;
};

// What the index has counted of a group's sites over the whole capture. It tells which groups a
// pass has no need to follow.
struct GroupFigures {
    std::uint64_t allocations = 0;
    std::uint64_t allocatedBytes = 0;
    std::uint64_t allocationsInGaps = 0;
    bool hasOtherBlocks = false;  // than those that these figures count
};

// What a pass needs to know of each event's site.
struct SiteFacts {
    GroupIndex group = 0;
    SiteIndex container = 0;
    PoolId pool = 0;
    std::int32_t place = protocol::kHost;
};

class SiteGroups {
public:
    explicit SiteGroups(const Capture& capture);

    const Capture& capture() const { return capture_; }
    std::size_t size() const { return groups_.size(); }
    const SiteGroup& operator[](GroupIndex group) const { return groups_[group]; }
    SiteFacts of(SiteIndex index) const {
        const Site site = capture_.catalog.sites[index];
        return {groupsOfSites_[index], site.container, site.pool, site.place};
    }
    GroupFigures figuresOf(GroupIndex group) const;

    // With its key, pool, stack, label and sites: all of the group's, unless some are given.
    Finding startFinding(FindingKind kind, GroupIndex group,
                         std::vector<SiteIndex> sites = {}) const;

private:
    const Capture& capture_;
    std::vector<SiteGroup> groups_;
    std::vector<GroupIndex> groupsOfSites_;
    KeyChains members_;  // the sites of each group
};

}  // namespace tidemark::server

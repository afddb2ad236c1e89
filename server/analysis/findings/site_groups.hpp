// The sites that one finding may speak of: those of one pool and one stack or line of Python, with
// labels that are alike.
#pragma once

#include "server/analysis/findings/findings.hpp"
#include "server/query/ranking.hpp"

namespace tidemark::server {

using GroupIndex = std::uint32_t;  // 0 for none

struct SiteGroup {
    std::uint64_t key = 0;  // depends on text only
    PoolId pool = 0;
    bool lends = false;    // its blocks hold a child pool's
    bool imports = false;  // Python made them while importing libraries
    bool isOfGpuDriver = false;
    bool sampled = false;
    SiteIndex firstSite = 0;
};

// What the index has counted of a group's sites over the whole capture. It tells which groups a
// pass has no need to follow.
struct GroupFigures {
    std::uint64_t allocations = 0;
    std::uint64_t allocatedBytes = 0;
    std::uint64_t temporaries = 0;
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
    const SiteFacts& of(SiteIndex site) const { return sites_[site]; }
    GroupFigures figuresOf(GroupIndex group) const;

    // With its key, pool, stack, label and sites: all of the group's, unless some are given.
    Finding startFinding(FindingKind kind, GroupIndex group,
                         std::vector<SiteIndex> sites = {}) const;

private:
    const Capture& capture_;
    std::vector<SiteGroup> groups_;
    std::vector<SiteFacts> sites_;
    KeyChains members_;  // the sites of each group
};

}  // namespace tidemark::server

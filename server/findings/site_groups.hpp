// The sites that one finding may speak of: those of one pool and stack, with labels that are alike.
#pragma once

#include "server/findings/findings.hpp"

namespace tidemark::server {

using GroupIndex = std::uint32_t;  // 0 for none

struct SiteGroup {
    PoolId pool = 0;
    StackIndex stack = 0;
    std::uint64_t key = 0;  // depends on text only
    bool lends = false;     // some of its blocks hold a child pool's
    bool sampled = false;
    std::vector<SiteIndex> sites;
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

    // With its key, pool, stack, label and sites: all of the group's, unless some are given.
    Finding startFinding(FindingKind kind, GroupIndex group,
                         std::vector<SiteIndex> sites = {}) const;

private:
    const Capture& capture_;
    std::vector<SiteGroup> groups_;
    std::vector<SiteFacts> sites_;
};

}  // namespace tidemark::server

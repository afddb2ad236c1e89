// What each site has of a BlockSet. Holders and trees are made of these.
#pragma once

#include "server/model/capture.hpp"
#include "server/query/standings.hpp"

namespace tidemark::server {

struct Share {
    SiteIndex site = 0;
    ThreadIndex thread : 31 = 0;  // if split by thread
    bool lends : 1 = false;       // `bytes` leaves out some that hold a child pool's blocks
    std::uint64_t count = 0;
    std::uint64_t bytes = 0;
    const SharedStanding* standing = nullptr;  // if split by standing
};

struct Shares {
    std::vector<Share> list;  // by site, then thread or standing
    std::string caveat;
    std::unique_ptr<Standings> standings;  // that the shares point to
};

// They are split as far as `grouping` needs.
Shares findShares(const Capture& capture, const BlockSet& set, Grouping grouping,
                  const std::stop_token& stop);
// They are split by standing. The blocks of `set` are live at the end.
Shares findJudgedShares(const Capture& capture, const BlockSet& set, const std::stop_token& stop);

// Finds the shares of one pool's peak after another, each in a time that goes by that pool's sites.
class PoolPeaks {
public:
    // It refers to both.
    PoolPeaks(const Capture& capture, const Filter& filter);

    // They are not split by thread or standing.
    Shares of(const Scope& pool) const;

private:
    const Capture& capture_;
    const Filter& filter_;
    std::vector<std::vector<SiteIndex>> sites_;  // by pool; empty if the filter splits sites
};

// These are for a set that is a sum over time.
inline bool isOfTemporaries(const BlockSet& set) {
    return set.kind == BlockSet::Kind::Temporary || set.kind == BlockSet::Kind::TemporaryInRange;
}
inline TimeRange summedRangeOf(const BlockSet& set) {
    const bool ever =
        set.kind == BlockSet::Kind::Allocated || set.kind == BlockSet::Kind::Temporary;
    return ever ? kAllTime : set.range;
}
// Whether `event` is the first that a scan of `range` shows of a block allocated in it.
inline bool isBirthIn(const TimeRange& range, const BlockEvent& event, const Catalog& catalog) {
    return event.kind == BlockEvent::Kind::Allocate ||
           (event.kind == BlockEvent::Kind::Present && range.contains(event.start) &&
            catalog.sites[event.site].allocates());
}

}  // namespace tidemark::server

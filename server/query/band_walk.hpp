// Follows the live bytes of some bands of blocks through a range of time.
#pragma once

#include "server/query/block_filter.hpp"

namespace tidemark::server {

// Dense from 1. Blocks that are left out go to band 0.
using BandIndex = std::uint32_t;

struct Banding {
    const BlockFilter& filter;
    bool leavesOutLentBytes = false;  // as in BlockSet
    std::size_t bands = 1;
    // One of the two is empty.
    std::vector<BandIndex> bySite;
    std::vector<BandIndex> byThread;
};

class BandWatcher {
public:
    // By band. One may be negative, where a child block spans several of its parent's.
    using Bytes = std::span<const std::int64_t>;

    virtual ~BandWatcher() = default;
    virtual void allChanged(Time time, Bytes bytes) = 0;
    virtual void twoChanged(Time time, Bytes bytes, BandIndex one, BandIndex other) = 0;
};

// Starts with the state just before `range`. Returns whether there were too many events to show
// them all, so that it gave samples. The capture has stages.
bool walkBands(const Capture& capture, const Banding& banding, const TimeRange& range,
               BandWatcher& watcher, const std::stop_token& stop);

}  // namespace tidemark::server

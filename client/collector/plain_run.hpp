// The collector's inner loops: allocations and frees of one thread in one pool, with nothing
// special about them. They have the same result as BlocksByAddress::allocate() and release(), and
// stop before any other event.
#pragma once

#include "client/collector/record_run.hpp"
#include "client/collector/tick_converter.hpp"
#include "client/stream/blocks_by_address.hpp"

namespace tidemark::client {

class PlainRun {
public:
    explicit PlainRun(BlocksByAddress& liveSet) : liveSet_(liveSet) {}

    // Takes events of `pool` from the start of `run` while they are plain, and moves `latest` on.
    void take(AppThread& thread, Pool& pool, RecordRun& run, BlockClock clock,
              protocol::Time& latest);
    // Starts to fetch what the events after the one `at` need. Call it for each that take() leaves.
    void prefetch(AppThread& thread, const RecordRun& run, std::size_t at = 0) const;

private:
    class Stages;

    BlocksByAddress& liveSet_;
    std::size_t eventsToTry_ = 1;
};

}  // namespace tidemark::client

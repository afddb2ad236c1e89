#pragma once

#include "client/collector/stream_writer.hpp"
#include "client/rings/region.hpp"

namespace tidemark::client {

// Accounts for the allocations that a pause leaves out. Their addresses are not known, so as many
// unmatched frees as there were such allocations are taken for theirs.
class Pause {
public:
    Pause(const Region& region, StreamWriter& stream) : region_(region), stream_(stream) {}

    bool isOn() const { return on_; }
    void set(bool on);

    // Reports what the app's threads have left out since the last call.
    void countAllocations();
    // For what the collector itself leaves out, and knows the frees of.
    void skipAllocation() { ++stream_.timeline().info.pausedAllocations; }
    bool explainsFree();

private:
    const Region& region_;
    StreamWriter& stream_;
    bool on_ = false;
    std::uint64_t allocations_ = 0;
    std::uint64_t frees_ = 0;
};

}  // namespace tidemark::client

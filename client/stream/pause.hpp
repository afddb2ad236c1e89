// Accounts for the allocations that a pause leaves out. Their addresses are not known, so after N
// skipped allocations, the next N unmatched frees are ignored.
#pragma once

#include "client/stream/event_source.hpp"
#include "client/stream/stream_writer.hpp"

namespace tidemark::client {

class Pause {
public:
    Pause(const EventSource& source, StreamWriter& stream) : source_(source), stream_(stream) {}

    bool isOn() const { return on_; }
    void set(bool on);

    // Reports what the app's threads have left out since the last call.
    void countAllocations();
    // For what the collector itself leaves out, and knows the frees of.
    void skipAllocation() { ++stream_.timeline().info.pausedAllocations; }
    bool explainsFree();

private:
    const EventSource& source_;
    StreamWriter& stream_;
    bool on_ = false;
    std::uint64_t allocations_ = 0;
    std::uint64_t frees_ = 0;
};

}  // namespace tidemark::client

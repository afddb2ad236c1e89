// Answers the stream library's questions about a running app, from the memory shared with it.
#pragma once

#include <span>

#include "client/rings/region.hpp"
#include "client/stream/event_source.hpp"

namespace tidemark::client {

class RegionSource final : public EventSource {
public:
    RegionSource(Region& region, bool isForked) : region_(region), isForked_(isForked) {}

    bool isForked() const override { return isForked_; }
    std::uint64_t sampleBytes() const override { return region_.sampleBytes; }
    std::uint64_t hiddenAllocations() const override { return region_.hiddenAllocations.load(); }
    std::uint64_t pausedAllocations() const override {
        std::uint64_t allocations = 0;
        for (const Ring& ring : std::span(region_.rings).subspan(1, region_.ringIndexes.everUsed()))
            allocations += ring.pausedAllocations.load(std::memory_order_relaxed);
        return allocations;
    }
    void reportProgress() override { region_.reportProgress(); }
    bool setBusy(bool busy) override { return region_.inLongWork.exchange(busy); }

private:
    Region& region_;
    bool isForked_;
};

}  // namespace tidemark::client

#include "client/collector/pause.hpp"

#include <utility>

namespace tidemark::client {

void Pause::set(bool on) {
    on_ = on;
    countAllocations();
}

void Pause::countAllocations() {
    std::uint64_t allocations = 0;
    for (const Ring& ring : std::span(region_.rings).subspan(1, region_.ringIndexes.everUsed()))
        allocations += ring.pausedAllocations.load(std::memory_order_relaxed);
    stream_.timeline().info.pausedAllocations +=
        allocations - std::exchange(allocations_, allocations);
}

bool Pause::explainsFree() {
    if (frees_ == allocations_) countAllocations();
    if (frees_ == allocations_) return false;
    ++frees_;
    ++stream_.timeline().info.pausedFrees;
    return true;
}

}  // namespace tidemark::client

#include "client/stream/pause.hpp"

#include <utility>

namespace tidemark::client {

void Pause::set(bool on) {
    on_ = on;
    countAllocations();
}

void Pause::countAllocations() {
    const std::uint64_t allocations = source_.pausedAllocations();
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

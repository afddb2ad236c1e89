#include "client/recorder/page_looks.hpp"

#include "client/recorder/current_thread.hpp"
#include "client/recorder/requester.hpp"

namespace tidemark::client {
namespace {

constexpr std::int64_t kNsPerLook = 50'000'000;
constexpr std::int64_t kMostLooksInARow = 200;

// A race between threads costs a needless look or a missed one, and no more.
constinit std::atomic<std::int64_t> newMappings = 0;
constinit std::atomic<std::uintptr_t> newestMapping = 0;
constinit std::atomic<std::int64_t> looksPaidUntilNs = INT64_MIN;

bool hasNewest(AddressRange range) {
    return newestMapping.load() - range.begin < range.end - range.begin;
}

bool takeTurnToLook() {
    const std::int64_t now = readClock(CLOCK_MONOTONIC);
    const std::int64_t paid = std::max(looksPaidUntilNs.load(), now) + kNsPerLook;
    if (paid > now + kMostLooksInARow * kNsPerLook) return false;
    looksPaidUntilNs.store(paid);
    return true;
}

}  // namespace

bool hasMappedMemory() {
    const Region* const region = openedRegion();
    return region != nullptr && region->scans.hasMappings.load();
}

void noteNewMapping(Region& region, std::uintptr_t start) {
    if (!region.scans.hasMappings.load()) region.scans.hasMappings.store(true);
    if (newestMapping.exchange(start) != start) newMappings.fetch_add(1);
    region.endDoze();
}

void noteUnmapping(AddressRange range) {
    if (hasNewest(range) && newestMapping.exchange(0) != 0) newMappings.fetch_sub(1);
}

bool hasNewMappings() { return newMappings.load(std::memory_order_relaxed) > 0; }

void lookAtNewMappings(AddressRange leaving) {
    if (newMappings.load() > (hasNewest(leaving) ? 1 : 0) && hasMappedMemory() && takeTurnToLook())
        lookAtPagesNow({0, 1});  // no mapping lies there
}

void lookAtPagesNow(AddressRange leaving) {
    newMappings.store(0);
    newestMapping.store(0);
    ask({RequestKind::LookAtPages, {}, packSpan(leaving.begin, leaving.end)});
}

}  // namespace tidemark::client

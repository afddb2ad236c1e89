// Summaries of what each site did, from which findings are made without reading the events again.
#pragma once

#include "server/model/events.hpp"

namespace tidemark::server {

// Events are looked at in ticks of this length. A tick begins with the first event after the last.
inline constexpr Time kTick = 1'000'000;

// Some events in a row, within one tick.
struct Stretch {
    TimeRange events;  // from its first to its last
    Time tickEnd = 0;
    // Neither counts the two events that cut a block short. If those lie in two stretches, the
    // second takes the free back, and so may have fewer than none.
    std::int32_t allocations = 0;
    std::int32_t frees = 0;
    std::size_t changesEnd = 0;  // its SiteChanges follow those of the stretch before it
};

// What a site's live bytes gained in a stretch. That is 0 only where the site first has events.
struct [[gnu::packed]] SiteChange {
    std::int64_t bytes = 0;
    SiteIndex site = 0;
};

// The temporaries of one site that were freed at once.
struct ShortLives {
    static bool has(const BlockEvent& event) {
        constexpr Time kAtOnce = 1'000'000;
        // Sampling hides the allocations in between, so only a very short life tells.
        constexpr Time kAtOnceIfSampled = 5'000;
        return event.temporary &&
               event.time - event.start <= (event.weight > 1 ? kAtOnceIfSampled : kAtOnce);
    }

    void add(const BlockEvent& free) {
        if (count == 0) range.begin = free.start;
        range.end = free.time;
        count += free.weight;
        bytes += free.size;
        if (free.size <= largest * free.weight) return;
        largest = free.size / free.weight;
        largestBlock = free.block;
    }

    SiteIndex site = 0;
    std::uint64_t count = 0;
    std::uint64_t bytes = 0;
    std::uint64_t largest = 0;
    BlockId largestBlock = 0;
    TimeRange range;
};

}  // namespace tidemark::server

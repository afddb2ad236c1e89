// Records of one ring that lie side by side, and a look at those that will be read after them.
#pragma once

#include <algorithm>

#include "client/rings/record.hpp"

namespace tidemark::client {

struct RecordRun {
    static constexpr std::ptrdiff_t kMaxLead = 256;  // a page
    static constexpr std::array<Record, kMaxLead> kNothing{};

    std::uint32_t ring = 0;
    const Record* next = nullptr;
    const Record* end = nullptr;
    std::uint64_t lastTicks = 0;            // those stamped later must wait for other rings
    const Record* after = kNothing.data();  // those that follow `end`, if they are all written

    // The record `count` after `next`, up to kMaxLead past `end`. It may be part of a payload, so
    // it is good only for prefetching.
    [[gnu::always_inline]] const Record& ahead(std::ptrdiff_t count) const {
        const std::ptrdiff_t left = end - next;
        return count < left ? next[count] : after[count - left];
    }
    // The records of the next page, from the place that `next` has in this one.
    const Record* pageAhead() const { return after + (kMaxLead - std::min(end - next, kMaxLead)); }
};

}  // namespace tidemark::client

// Counts of blocks by size and by lifetime, in bins that double in width.
#pragma once

#include <array>
#include <bit>

#include "server/model/events.hpp"
#include "server/model/site.hpp"

namespace tidemark::server {

struct Amount {
    std::uint64_t count = 0;
    std::uint64_t bytes = 0;

    void add(const BlockEvent& event) {
        count += event.weight;
        bytes += event.size;
    }
    void remove(const BlockEvent& event) {
        count -= event.weight;
        bytes -= event.size;
    }
};

struct Spread {
    using Bins = std::array<Amount, 65>;  // by the number of bits in the value

    Amount& sizeBin(const BlockEvent& event) {
        return sizes[std::bit_width(sizeOfOne(event.size, event.weight))];
    }
    Amount& lifetimeBin(const BlockEvent& free) {
        return lifetimes[std::bit_width(static_cast<std::uint64_t>(free.time - free.start))];
    }

    Bins sizes;
    Bins lifetimes;
};

}  // namespace tidemark::server

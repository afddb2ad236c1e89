// How the sizes and lifetimes of blocks are spread.
#pragma once

#include "server/query/holders.hpp"

namespace tidemark::server {

// Bins double in width: 0, 1, 2 to 3, 4 to 7, and so on.
struct Bin {
    std::uint64_t low = 0;
    std::uint64_t high = 0;  // included
    std::uint64_t count = 0;
    std::uint64_t bytes = 0;

    bool operator==(const Bin&) const = default;
};

// A block counts whole, even if others lie inside it. Each list runs from the first bin that has a
// block to the last.
struct Histograms {
    std::vector<Bin> sizes;          // in bytes
    std::vector<Bin> lifetimes;      // in nanoseconds, of the blocks whose free the capture holds
    std::uint64_t unfreedCount = 0;  // the others: live at the end, or ended in a gap
    std::uint64_t unfreedBytes = 0;
    std::string caveat;  // as in Holders
};

Histograms findHistograms(const Capture& capture, const BlockSet& set,
                          const std::stop_token& stop = {});

}  // namespace tidemark::server

// What changed between two lists of holders: of two captures, or of two moments of one.
#pragma once

#include "server/query/holders.hpp"

namespace tidemark::server {

struct Change {
    // A side that holds nothing has no sites, and only its names. Stacks and sites are those of
    // that side's capture.
    HolderGroup before;
    HolderGroup after;

    std::int64_t bytes() const { return static_cast<std::int64_t>(after.bytes - before.bytes); }
    std::int64_t count() const { return static_cast<std::int64_t>(after.count - before.count); }
    // Which side's stack to show.
    bool isGone() const { return after.count == 0; }
};

struct Difference {
    std::vector<Change> changes;  // the most bytes first, gained or lost; none for what is equal
    std::int64_t bytes = 0;       // of all the changes
    std::int64_t count = 0;
};

struct DifferenceSide {
    const Capture& capture;
    const Holders& holders;
};

// If not, their counts of blocks cannot be compared.
bool bothKnowBlocks(const Capture& before, const Capture& after);

inline bool isByStack(Grouping grouping) {
    return grouping == Grouping::Stack || grouping == Grouping::StackAndLabel;
}

// Both lists have the same `grouping`. Across captures, stacks are matched by their functions, so
// that a rebuild or shifted lines change nothing.
Difference findDifference(const DifferenceSide& before, const DifferenceSide& after,
                          Grouping grouping = Grouping::StackAndLabel,
                          const std::stop_token& stop = {});

}  // namespace tidemark::server

// What changed between two lists of holders: of two captures, or of two moments of one.
#pragma once

#include "server/query/holders.hpp"

namespace tidemark::server {

class StackPairing;
struct Shares;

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
    std::size_t unlisted = 0;  // changes past the limit; `bytes` and `count` include them
};

struct ChangeLimit {
    std::size_t changes = std::numeric_limits<std::size_t>::max();
    bool byCount = false;  // the most blocks come first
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

// Across captures, stacks are matched by their functions, so that a rebuild or shifted lines change
// nothing. That is done once for all the lists that are compared.
class Comparer {
public:
    // It refers to both captures, which may be the same one.
    Comparer(const Capture& before, const Capture& after, Grouping grouping,
             const std::stop_token& stop = {});
    ~Comparer();

    // Both were found for the grouping.
    Difference compare(const Shares& before, const Shares& after, const ChangeLimit& limit);
    // Both list all their groups.
    Difference compare(const Holders& before, const Holders& after);

private:
    const Capture& before_;
    const Capture& after_;
    Grouping grouping_;
    std::stop_token stop_;
    std::unique_ptr<StackPairing> pairing_;  // null if there is no need for it
};

// For one pair of lists, which have the same `grouping`.
Difference findDifference(const DifferenceSide& before, const DifferenceSide& after,
                          Grouping grouping = Grouping::StackAndLabel,
                          const std::stop_token& stop = {});

}  // namespace tidemark::server

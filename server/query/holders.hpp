// Who holds memory: leaks, the holders of a peak, and what was alive at a time.
#pragma once

#include "server/query/types.hpp"

namespace tidemark::server {

// Which blocks a question is about.
struct BlockSet {
    enum class Kind {
        LiveAtEnd,      // the leaks; in a running app, what is live now
        LiveAtPeak,     // of `scope`
        LiveAtTime,     // after every event up to `range.begin`
        LeakedInRange,  // allocated in `range`, and live at the end
        Allocated,      // ever, freed or not
    };
    Kind kind = Kind::LiveAtEnd;
    TimeRange range;
    Scope scope;

    // Whether a block counts only with the part that the blocks inside it leave unused. A sum over
    // time has no such part, since the same bytes are handed out again and again.
    bool leavesOutLentBytes() const {
        return kind != Kind::Allocated && scope.kind != Scope::Kind::Pool;
    }
    bool operator==(const BlockSet&) const = default;
};

// Groups never span pools. Stacks with the same functions, files and lines are one.
enum class Grouping { StackAndLabel, Stack, Label };

struct HolderGroup {
    std::uint64_t key = 0;  // the same for this group in later snapshots and other block sets
    PoolId pool = 0;
    std::string poolName;
    std::string label;     // empty if it has none, or several
    StackIndex stack = 0;  // of its largest site, if it has several
    std::uint64_t count = 0;
    std::uint64_t bytes = 0;
    // Its blocks hold a child pool's, which are listed by themselves; `bytes` is the rest.
    bool unusedRest = false;
    std::vector<SiteIndex> sites;  // sorted
};

struct Holders {
    std::vector<HolderGroup> groups;  // largest first; ties in an order that depends on text only
    std::uint64_t count = 0;
    std::uint64_t bytes = 0;
    std::string caveat;  // a sentence, if a gap makes the answer partial or impossible
};

Holders findHolders(const Capture& capture, const BlockSet& set, Grouping grouping,
                    const std::stop_token& stop = {});

}  // namespace tidemark::server

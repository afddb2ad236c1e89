// Who holds memory: leaks, the holders of a peak, and what was alive at a time.
#pragma once

#include "server/model/types.hpp"

namespace tidemark::server {

// Which blocks a question is about.
struct BlockSet {
    enum class Kind {
        LiveAtEnd,      // never freed; in a running app, what is live now
        LiveAtPeak,     // of `scope`
        LiveAtTime,     // after every event up to `range.begin`
        LeakedInRange,  // allocated in `range`, and live at the end
        Allocated,      // ever, freed or not
        AllocatedInRange,
        KeptInRange,       // allocated in `range`, and still live when that ends
        Temporary,         // freed before the thread that allocated them made any other allocation
        TemporaryInRange,  // those freed in `range`
    };
    Kind kind = Kind::LiveAtEnd;
    TimeRange range;
    Scope scope;
    Filter filter;

    // Whether its blocks were all live at one instant. If not, it is a sum over time.
    bool isLive() const {
        return kind != Kind::Allocated && kind != Kind::AllocatedInRange &&
               kind != Kind::Temporary && kind != Kind::TemporaryInRange;
    }
    // Whether a block counts only with the part that the blocks inside it leave unused. A sum over
    // time has no such part, since the same bytes are handed out again and again.
    bool leavesOutLentBytes() const { return isLive() && scope.kind != Scope::Kind::Pool; }
    bool operator==(const BlockSet&) const = default;
};

// Only groups by owner, zone, thread or holder span pools. Stacks with the same functions, files
// and lines are one. A block's thread is the one that allocated it. Its holder is what a pointer
// scan found to keep it.
enum class Grouping { StackAndLabel, Stack, Label, Owner, Zone, Thread, Pool, Holder };

// What a pointer scan says of a block. The first three are leaks.
enum class Verdict : std::uint8_t {
    Lost,            // nothing points to it, or it is the oldest block of a lost cycle
    LostIndirectly,  // only lost blocks point to it
    NeverFreed,      // no scan judges it
    Reachable,
};

struct Standing {
    Verdict verdict = Verdict::NeverFreed;
    bool inCycle = false;  // it is lost, and is part of a cycle of pointers
    // The nearest variable or member that holds a reachable block, such as "server->cache". If
    // there is none, the topmost blocks that hold it, and where they are pointed to from.
    std::string heldBy;

    bool operator==(const Standing&) const = default;
};

struct HolderGroup {
    std::uint64_t key = 0;  // the same for this group in later snapshots and other block sets
    PoolId pool = 0;        // 0 if it has several
    std::string poolName;
    std::string label;     // empty if it has none, or several
    StackIndex stack = 0;  // of its largest site, if it has several
    std::uint64_t count = 0;
    std::uint64_t bytes = 0;
    // Its blocks hold a child pool's, which are listed by themselves; `bytes` is the rest.
    bool unusedRest = false;
    std::vector<SiteIndex> sites;  // sorted
    // When grouped by one: the owner's whole path, the zone, the thread, the pool or the holder.
    // Empty for the blocks that have no owner, zone or holder.
    std::string name;
    ThreadIndex thread = 0;  // when grouped by thread; put it in a Filter to get at the blocks
    // Only in the lists of Leaks, which keep blocks of different standings apart.
    std::optional<Standing> standing;
    std::uint64_t bytesLostThrough = 0;  // of a lost group: in the blocks that are lost indirectly
    // Sorted. If not empty, the group has only these parts of its sites; put them in a Filter to
    // get at its lost blocks, or at its reachable ones.
    std::vector<SitePart> parts;
};

// The groups of one pool and verdict that are not listed.
struct UnlistedGroups {
    PoolId pool = 0;
    std::string poolName;
    std::size_t groups = 0;
    std::uint64_t count = 0;
    std::uint64_t bytes = 0;
    std::optional<Verdict> verdict;  // if the groups have standings
};

struct Holders {
    std::vector<HolderGroup> groups;  // largest first; ties in an order that depends on text only
    std::uint64_t count = 0;
    std::uint64_t bytes = 0;
    std::string caveat;  // a sentence, if a gap makes the answer partial or impossible
    std::vector<UnlistedGroups> unlisted;  // by pool; `count` and `bytes` include them

    // Listed or not.
    std::size_t groupCount() const {
        std::size_t all = groups.size();
        for (const UnlistedGroups& rest : unlisted) all += rest.groups;
        return all;
    }
};

// Describing a million groups takes long, so those past the first `perPool` of each pool and
// verdict are only summed.
struct GroupLimit {
    std::size_t perPool = std::numeric_limits<std::size_t>::max();
    bool byCount = false;  // the groups with the most blocks come first
    // For groups by stack: those of one pool, label and standing whose stacks are related, as
    // related_stacks.hpp tells, become one group, with the stack of the largest.
    bool joinsRelatedStacks = false;
};

Holders findHolders(const Capture& capture, const BlockSet& set, Grouping grouping,
                    const std::stop_token& stop = {}, const GroupLimit& limit = {});

}  // namespace tidemark::server

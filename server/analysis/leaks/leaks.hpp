// Tells leaks from what is still reachable, from what the runtimes keep until exit, and from what
// the user has suppressed.
#pragma once

#include <map>

#include "server/analysis/leaks/suppressions.hpp"
#include "server/query/holders.hpp"
#include "server/query/pointer_scans.hpp"

namespace tidemark::server {

struct SuppressionUse {
    Suppression rule;
    std::uint64_t count = 0;  // 0 if it hid nothing
    std::uint64_t bytes = 0;
};

// Each live byte is in exactly one of the four lists.
struct Leaks {
    // Groups by stack and label have a `standing`. The lost ones come first, ranked with what is
    // lost through them. Then come those lost indirectly, and then those never freed.
    Holders leaked;
    // No leaks. Groups by stack and label have a `standing`, which names their holder. The live
    // blocks of a window on a running program are here too, with no holder.
    Holders reachable;
    Holders runtime;
    std::vector<std::string_view> purposes;  // by group of `runtime`: "stdio buffers"
    // Of all that `runtime` has, listed or not.
    std::map<std::string, std::uint64_t> bytesByPurpose;
    std::vector<bool> runtimeSites;  // by site
    Holders suppressed;
    std::vector<std::size_t> suppressedBy;  // by group of `suppressed`: a place in `rules`
    std::vector<SuppressionUse> rules;      // all of them, in their order

    // The part of `leaked` that a scan found lost, directly or not. No scan judges the rest.
    std::uint64_t lostCount = 0;
    std::uint64_t lostBytes = 0;
    ScanPtr scan;  // that judged the blocks; null if none did, and whyNoScan() then has the reason
};

// `set` may be narrowed, as to the blocks that were leaked in a range. `grouping` is that of
// `leaked` and `reachable`; the other two lists are by stack and label. `limit` applies if all
// four are, and only `leaked` and `reachable` ever join related stacks.
Leaks findLeaks(const Capture& capture, const Suppressions& rules = {}, const BlockSet& set = {},
                Grouping grouping = Grouping::StackAndLabel, const std::stop_token& stop = {},
                const GroupLimit& limit = {});

// What was never freed, lost or not, largest first: the leaks, and the reachable blocks that no
// rule matches.
Holders findUnfreed(const Capture& capture, const Suppressions& rules, const BlockSet& set,
                    const GroupLimit& limit);

// The blocks as one scan found them, such as a scan of a program that is still running. It leaves
// out the pools that are not scanned. These lists are of no use to narrowedTo().
Leaks findLeaksIn(const Capture& capture, const ScanPtr& scan, const Suppressions& rules = {},
                  const GroupLimit& limit = {});

// Why no scan judges the blocks that are live at the end. It continues the words "No scan was made
// because", without a full stop. Empty if a scan does.
std::string whyNoScan(const Capture& capture);

// Whether the capture is another tool's view of a running program, whose live blocks are no leaks.
bool isWindow(const Capture& capture);

// `set` with only the blocks of `holders`: for a tree or a histogram of the leaks alone. All its
// groups are listed.
BlockSet narrowedTo(BlockSet set, const Holders& holders);
// `set` with only the blocks that findLeaks() has as leaked.
BlockSet narrowedToLeaks(const Capture& capture, const Suppressions& rules, BlockSet set);

}  // namespace tidemark::server

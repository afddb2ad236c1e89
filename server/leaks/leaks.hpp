// Tells leaks from what the runtimes keep until exit, and from what the user has suppressed.
#pragma once

#include "server/leaks/suppressions.hpp"
#include "server/query/holders.hpp"

namespace tidemark::server {

struct SuppressionUse {
    Suppression rule;
    std::uint64_t count = 0;  // 0 if it hid nothing
    std::uint64_t bytes = 0;
};

// Each live byte is in exactly one of the three lists.
struct Leaks {
    Holders leaked;
    Holders runtime;
    std::vector<std::string_view> purposes;  // by group of `runtime`: "stdio buffers"
    Holders suppressed;
    std::vector<std::size_t> suppressedBy;  // by group of `suppressed`: a place in `rules`
    std::vector<SuppressionUse> rules;      // all of them, in their order
};

// `set` may be narrowed, as to the blocks that were leaked in a range. `grouping` is that of
// `leaked`; the other two lists are by stack and label.
Leaks findLeaks(const Capture& capture, const Suppressions& rules = {}, const BlockSet& set = {},
                Grouping grouping = Grouping::StackAndLabel, const std::stop_token& stop = {});

// `set` with only the sites of `holders`: for a tree or a histogram of the leaks alone.
BlockSet narrowedTo(BlockSet set, const Holders& holders);

}  // namespace tidemark::server

// Tells which stacks a list shows in one row: those that come from one line of the user's own
// Python, and those that differ only inside a deep recursion.
#pragma once

#include "server/query/deep_recursions.hpp"
#include "server/query/groups.hpp"

namespace tidemark::server {

// For the frames at one code address: a hash of the line if it is the user's own Python, else 0.
std::uint64_t ownPythonLineAmong(const std::vector<SourceFrame>& frames);

class RelatedStacks {
public:
    // It is for the stacks of these shares.
    RelatedStacks(const Capture& capture, const ShareList& shares);

    // The same for stacks that are related. It is 0 for one that has a row to itself.
    std::uint64_t keyOf(StackIndex stack);

private:
    InnermostValue<std::uint64_t> pythonLines_;
    DeepRecursions recursions_;
};

}  // namespace tidemark::server

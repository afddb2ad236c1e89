// Tells which stacks a list shows in one row: those that come from one line of the user's own
// Python, and those that differ only in the depth of a deep recursion.
#pragma once

#include <unordered_set>

#include "server/query/folded_paths.hpp"
#include "server/query/groups.hpp"
#include "server/query/stack_memo.hpp"

namespace tidemark::server {

class RelatedStacks {
public:
    // It is for the stacks of these shares.
    RelatedStacks(const Capture& capture, const ShareList& shares);

    // The same for stacks that are related. It is 0 for one that has a row to itself.
    std::uint64_t keyOf(StackIndex stack);

private:
    FoldedPaths::Path foldedPathOf(StackIndex stack);

    InnermostValue<std::uint64_t> pythonLines_;
    FoldedPaths paths_;
    StackMemo<FoldedPaths::Path> pathOf_;
    std::vector<std::uint64_t> shapes_{0};  // by path: a hash of its frames, without their counts
    std::unordered_set<std::uint64_t> deepShapes_;
};

}  // namespace tidemark::server

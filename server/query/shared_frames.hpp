// What a row may say about its call stack. One row can stand for many stacks, such as all those
// below one line of Python, and it then names only what is true of them all.
#pragma once

#include <span>

#include "server/query/overview.hpp"

namespace tidemark::server {

// The call stacks of one row.
struct RowStacks {
    const Capture& capture;
    StackIndex leader = 0;  // where the stacks part, this one is named first
    // The row's sites. They are ignored unless one of them has the leader's stack.
    std::span<const SiteIndex> sites;
    // The earlier side of a row that compares two. Counts of recursion hold for both sides.
    const RowStacks* earlier = nullptr;

    // The stacks that read differently, with the leader first.
    std::vector<StackIndex> distinct() const;
};

struct SharedFrame {
    // It has no line, file or module if the stacks differ in that. Its `repeats` is their highest.
    SourceFrame frame;
    bool repeatsVary = false;
    std::string alternatives;  // " or save", if the stacks have different functions here

    // "load", "walk ×80", "walk up to ×80", "load or save" or "load or 3 others"
    std::string name() const;
};

struct SharedFrames {
    // From the headline outwards, and only the callers that the user can look up, if there are any.
    // They end with the first frame at which the stacks part. Empty if there is no stack.
    std::vector<SharedFrame> frames;
    std::string mark;  // "[stack cut]" or "[some stacks cut]"; empty if all stacks are whole
};

enum class RecursionShown {
    ByLine,      // each line of a cycle has its count; only for a row with one chain of callers
    ByFunction,  // one frame stands for a whole recursion, and the next is what led into it
};

// It gives `limit` frames at most.
SharedFrames sharedFramesOf(const RowStacks& row, RecursionShown recursion, std::size_t limit);

}  // namespace tidemark::server

// A row's call stacks in a few lines of the text report, with recursion folded.
#pragma once

#include "server/query/shared_frames.hpp"

namespace tidemark::server {

struct StackLine {
    std::string function;
    std::string location;
    std::string caller;  // only in a summary

    // "parse (app.cpp:10)"
    std::string inWords() const {
        return location.empty() ? function : function + " (" + location + ")";
    }
};

inline constexpr std::size_t kShortStack = 3;
inline constexpr std::size_t kLongStack = 8;

StackLine lineOf(const SourceFrame& frame);

// The few frames that best tell where a stack comes from; at least one line. A stack that is not
// whole has its mark as one more.
std::vector<StackLine> stackLines(const RowStacks& row, std::size_t depth);

// The same in one line: "grow", "cache.cpp:42", "from load". A function in a library without
// source lines gets the line that leads into it: "inflate", "via zip.cpp:7". A mark follows
// the location.
StackLine stackSummary(const RowStacks& row);

// Whether the code that made it was built without debug information.
bool lacksSourceLines(const Capture& capture, StackIndex stack);

}  // namespace tidemark::server

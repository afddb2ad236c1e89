#pragma once

#include "server/query/types.hpp"

namespace tidemark::server {

struct StackLine {
    std::string function;
    std::string location;
};

// The `depth` frames that best tell where a stack comes from; at least one line. If none of them
// has a source line, the last also names the nearest caller that has.
std::vector<StackLine> stackLines(const Capture& capture, StackIndex stack, std::size_t depth);

}  // namespace tidemark::server

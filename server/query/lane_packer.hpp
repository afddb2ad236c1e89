// Decides which blocks get a lifetime bar, and in which lane.
#pragma once

#include "server/query/blocks.hpp"
#include "server/query/columns.hpp"

namespace tidemark::server {

// Both lists are weightiest first. Living blocks take the first lanes, oldest first, so a leak
// reads as a staircase.
std::vector<LifetimeBar> packLanes(const std::vector<Block>& preferred,
                                   const std::vector<Block>& others, const Columns& columns,
                                   int lanes);

}  // namespace tidemark::server

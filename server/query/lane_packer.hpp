// Decides which blocks get a lifetime bar, and in which lane.
#pragma once

#include "server/query/blocks.hpp"
#include "server/query/columns.hpp"

namespace tidemark::server {

// The lists get room in this order, and each is weightiest first. Living blocks take the first
// lanes, oldest first, so a leak reads as a staircase.
std::vector<LifetimeBar> packLanes(const std::vector<Block>& pinned,
                                   const std::vector<Block>& preferred,
                                   const std::vector<Block>& others, const Columns& columns,
                                   int lanes);

}  // namespace tidemark::server

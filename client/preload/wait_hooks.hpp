// The calls by which parents and children learn of one another. The wait calls tell the collector
// how a child has ended, and getppid hides that the collector has adopted an orphan.
#pragma once

#include "client/rings/region.hpp"

namespace tidemark::client {

// Forked children inherit this until they connect themselves.
void notePlaceInJob(const Region& region);

}  // namespace tidemark::client

// The finding on memory that an allocator keeps resident although no block uses it.
#pragma once

#include "server/analysis/findings/site_groups.hpp"

namespace tidemark::server {

// Nothing unless `tidemark run` has seen much of it, at a time in `range`.
std::optional<Finding> findFreeMemory(const SiteGroups& groups, const TimeRange& range);

}  // namespace tidemark::server

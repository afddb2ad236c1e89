// The findings on pages that a process and its forked children no longer share.
#pragma once

#include "server/analysis/findings/site_groups.hpp"

namespace tidemark::server {

// Adds one for each line whose blocks were much copied, if that was at a time in `range`.
void findCopiedPages(const SiteGroups& groups, const TimeRange& range, const Wanted& wanted,
                     Findings& findings);

}  // namespace tidemark::server

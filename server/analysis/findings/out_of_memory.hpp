// Explains failed allocations: who held the memory, and why what was free did not do.
#pragma once

#include "server/analysis/findings/findings.hpp"

namespace tidemark::server {

// Adds a finding for each stack at which allocations failed in `range`.
void explainFailures(const Capture& capture, const TimeRange& range, const Wanted& wanted,
                     Findings& findings, const std::stop_token& stop);

}  // namespace tidemark::server

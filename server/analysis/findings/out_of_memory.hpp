#pragma once

#include "server/analysis/findings/wanted.hpp"

namespace tidemark::server {

// Adds a finding for each stack at which allocations failed in `range`.
void explainFailures(const Capture& capture, const TimeRange& range, const Wanted& wanted,
                     Findings& findings, const std::stop_token& stop);

}  // namespace tidemark::server

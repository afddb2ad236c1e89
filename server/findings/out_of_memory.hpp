#pragma once

#include "server/findings/findings.hpp"

namespace tidemark::server {

// Adds a finding for each stack at which allocations failed.
void explainFailures(const Capture& capture, Findings& findings, const std::stop_token& stop);

}  // namespace tidemark::server

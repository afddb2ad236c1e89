// Findings take a pass over all sites, and some over all events, so they are kept with a capture's
// stored index.
#pragma once

#include "server/analysis/findings/findings.hpp"

namespace tidemark::server {

// The findings that were stored for these options; else those of `search`, which are then stored.
Findings storedFindings(const Capture& capture, const FindingOptions& options,
                        const std::function<Findings()>& search);

}  // namespace tidemark::server

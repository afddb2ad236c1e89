// Findings about a part of a program. They are chosen before each kind is cut down to a few.
#pragma once

#include "server/analysis/findings/findings.hpp"

namespace tidemark::server {

// Goes by a finding's pool, stack and sites; the rest may not be filled in yet. An empty one
// wants all.
using Wanted = std::function<bool(const Finding&)>;

Findings findWanted(const Capture& capture, const Wanted& wanted,
                    const FindingOptions& options = {}, const std::stop_token& stop = {},
                    const std::function<void(double)>& progress = {});

}  // namespace tidemark::server

// Explains a kill by the kernel's OOM killer: what resident memory was made of, and who held it.
#pragma once

#include "server/analysis/findings/findings.hpp"

namespace tidemark::server {

// Adds a finding if the program was killed in `range`.
void explainOomKill(const Capture& capture, const TimeRange& range, const Wanted& wanted,
                    Findings& findings, const std::stop_token& stop);

}  // namespace tidemark::server

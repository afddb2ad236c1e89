// Works out the peaks that findings would leave, and tells of them.
#pragma once

#include "server/analysis/findings/findings.hpp"

namespace tidemark::server {

// `findings.slack` is set, and each finding that it names has `savings` with their scopes.
void workOutSavings(const Capture& capture, Findings& findings, const std::stop_token& stop);

}  // namespace tidemark::server

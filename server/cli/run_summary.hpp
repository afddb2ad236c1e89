// What `tidemark run` says once the program has ended.
#pragma once

#include "server/host/run/supervisor.hpp"
#include "server/output/report/leak_summary.hpp"

namespace tidemark::server {

void saySummary(const std::string& program, const RunResult& result, const Suppressions& rules);

}  // namespace tidemark::server

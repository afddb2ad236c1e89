// What `tidemark run` says once the program has ended.
#pragma once

#include "server/report/leak_summary.hpp"
#include "server/run/supervisor.hpp"

namespace tidemark::server {

void saySummary(const std::string& program, const RunResult& result, const Suppressions& rules);

}  // namespace tidemark::server

// What `tidemark run` says once the program has ended.
#pragma once

#include "server/host/run/run_result.hpp"
#include "server/output/report/leak_summary.hpp"

namespace tidemark::server {

void saySummary(const std::string& program, const RunResult& result, const Suppressions& rules);
// For a run that goes on in the background. `keepBytes` is 0 if it keeps everything.
void sayGoesOn(const std::vector<protocol::JobProcess>& running, std::uint64_t keepBytes);

}  // namespace tidemark::server

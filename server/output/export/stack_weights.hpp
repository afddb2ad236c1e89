// The figure of each stack in a flame graph or profile.
#pragma once

#include "server/output/export/writers.hpp"
#include "server/query/holders.hpp"

namespace tidemark::server {

// The groups by stack and label, which add up to the process's total or to the chosen pool.
// In a job, LiveAtPeak is the job's peak.
std::vector<HolderGroup> weighStacks(ProcessExport& process, BlockSet::Kind kind);

}  // namespace tidemark::server

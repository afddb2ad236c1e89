// The figure of each stack in a flame graph or profile.
#pragma once

#include "server/output/export/job.hpp"
#include "server/query/holders.hpp"

namespace tidemark::server {

// The groups by stack and label, which add up to the process's total or to the job's pool.
std::vector<HolderGroup> weighStacks(ExportJob& job, BlockSet::Kind kind);

}  // namespace tidemark::server

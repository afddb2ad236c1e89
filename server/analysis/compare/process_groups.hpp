// A job's processes as a tree of groups. The children of one group that have one name are a group.
#pragma once

#include "server/analysis/compare/process_list.hpp"

namespace tidemark::server {

struct ProcessGroup {
    std::vector<std::size_t> processes;  // their places in the list, largest first
    std::size_t parent = 0;              // a root has its own place
    std::size_t depth = 0;
};

// Depth first. Of the groups with one parent, that with the largest process below it comes first.
std::vector<ProcessGroup> groupProcesses(const ProcessList& list);

// "status 0" if all have ended so, or else such as "SIGSEGV (2), status 0 (5)".
std::string describeEndings(const ProcessList& list, const ProcessGroup& group);

}  // namespace tidemark::server

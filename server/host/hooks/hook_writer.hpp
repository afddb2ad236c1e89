// Writes an allocator's hooks into a process, through /proc/PID/mem.
#pragma once

#include "server/host/hooks/hook_plan.hpp"

namespace tidemark::server {

// The whole pages that the process must map for them.
std::uint32_t hookBytesFor(const HookPlan& plan);

struct HookTarget {
    std::uint32_t pid = 0;
    std::uint64_t bias = 0;      // of the binary
    bool mayResumeWaits = true;  // see StoppedProcess
};

// Writes all of the hooks or none. Throws Error, or ScanFailure if the threads cannot be stopped.
void writeHooks(const HookPlan& plan, const HookTarget& target,
                const client::HookChannel::Order& order);

}  // namespace tidemark::server

// Finds binaries that can call the allocator behind malloc without passing the preloaded functions,
// as through a pointer from dlsym. That matters only while its own functions are not hooked.
#pragma once

#include "client/rings/scan_facts.hpp"
#include "server/host/scan/process_memory.hpp"
#include "server/host/variables/variable_names.hpp"

namespace tidemark::server {

struct UnhookedCall {
    std::string binary;
    std::string function;
    bool frees = false;
};

// One that frees, if there is one; else any.
std::optional<UnhookedCall> findUnhookedCall(const ProcessMemory& memory,
                                             const std::vector<LoadedBinary>& binaries,
                                             const client::ScanFacts& facts);

}  // namespace tidemark::server

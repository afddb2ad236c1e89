// Finds binaries that can call the allocator without passing Tidemark's hooks: through its own API,
// such as mallocx, or as a plug-in that was opened with RTLD_DEEPBIND.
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

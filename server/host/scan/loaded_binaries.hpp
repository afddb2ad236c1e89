// Finds a process's binaries from the ELF headers in its memory.
#pragma once

#include "client/rings/scan_facts.hpp"
#include "server/host/scan/process_memory.hpp"
#include "server/host/variables/variable_names.hpp"

namespace tidemark::server {

// Nothing unless the area is the first of a loaded binary.
std::optional<LoadedBinary> binaryStartingAt(const ProcessMemory& memory, const MemoryArea& area);

// By address.
std::vector<LoadedBinary> findLoadedBinaries(const ProcessMemory& memory,
                                             const client::ScanFacts& facts);

// Null if there is none.
const LoadedBinary* binaryAt(const std::vector<LoadedBinary>& binaries, std::uint64_t address);

std::string_view fileNameOf(const LoadedBinary& binary);

}  // namespace tidemark::server

// The work of `tidemark symbolize`.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "server/source/symbols/symbolizer.hpp"

namespace tidemark::server {

// Appends the names that a capture lacks, without indexing its events. Returns why some could not
// be found. Throws Error.
std::vector<std::string> addSymbols(const std::filesystem::path& capture,
                                    const std::filesystem::path& debugRoot = kSystemDebugRoot);

}  // namespace tidemark::server

#pragma once

#include <string_view>

#include "server/query/overview.hpp"

namespace tidemark::server {

// What the C or C++ runtime keeps this stack's blocks for until exit, such as "stdio buffers".
// Empty if they are the program's to free, or if that cannot be told.
std::string_view runtimePurpose(const std::vector<SourceFrame>& frames);

}  // namespace tidemark::server

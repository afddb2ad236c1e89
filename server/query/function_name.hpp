// Shortens demangled C++ names.
#pragma once

#include <string>
#include <string_view>

namespace tidemark::server {

// "app::Cache::grow" for "bool app::Cache<int>::grow<long>(long) const".
std::string bareFunctionName(std::string_view demangled);

}  // namespace tidemark::server

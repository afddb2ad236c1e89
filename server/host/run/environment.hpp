// What `tidemark run` adds to the program's environment.
#pragma once

#include <map>
#include <string>

namespace tidemark::server {

// Throws Error if the recorder cannot be preloaded.
std::map<std::string, std::string> recordingVariables(const std::string& socketName);

}  // namespace tidemark::server

// What is in a file that a capture is about to replace.
#pragma once

#include <optional>
#include <string>

#include "protocol/records.hpp"

namespace tidemark::client {

// Nothing unless `path` is a regular file that starts like a capture.
std::optional<protocol::Process> writerOf(const std::string& path);

// A regular file that is not empty, and is a capture by neither its name nor its start.
bool holdsOtherData(const std::string& path);

// A capture whose writer did not get to its end.
bool isCutShort(const std::string& path);

}  // namespace tidemark::client

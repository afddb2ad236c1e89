// A file of the cache: an Archive, under a key and a checksum. It is written whole under another
// name and then renamed, and never changed afterwards, so it is safe to map.
#pragma once

#include <filesystem>

#include "server/model/archive.hpp"

namespace tidemark::server {

using Transfer = std::function<void(Archive&)>;

// Returns its checksum. Throws Error, also if it would take more than `mostBytes`, and then leaves
// no file.
std::uint64_t writeSealed(const std::filesystem::path& path, std::uint64_t key,
                          std::uint64_t mostBytes, const Transfer& save);

// Returns its checksum. Throws Error unless the file is whole, and was written by this user and
// this version of Tidemark under the same `key`.
std::uint64_t readSealed(const std::filesystem::path& path, std::uint64_t key,
                         const Transfer& load);

// A hash of the sources that decide what a stored index holds. The build makes it.
extern const std::uint64_t kIndexVersion;

}  // namespace tidemark::server

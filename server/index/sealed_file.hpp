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

// A file that has been loaded. Its tables point into the mapping.
struct MappedFile {
    std::uint64_t checksum = 0;
    std::shared_ptr<void> start;
    std::size_t bytes = 0;

    // Gives back the pages that have been read. They come again when they are next needed.
    void releasePages() const;
};

// Throws Error unless the file is whole, and was written by this user and
// this version of Tidemark under the same `key`.
MappedFile readSealed(const std::filesystem::path& path, std::uint64_t key, const Transfer& load);

// A hash of the sources that decide what a stored index holds. The build makes it.
extern const std::uint64_t kIndexVersion;

}  // namespace tidemark::server

// The file to which a local app says that it writes its stream. Its disk may fill, or somebody may
// remove it, so it counts as a copy only as far as it really reaches.
#pragma once

#include <optional>

#include "server/base/file.hpp"

namespace tidemark::server {

class SavedCopy {
public:
    // A path that is empty or cannot be read gives a copy that reaches nothing.
    SavedCopy(const std::string& path, protocol::StreamId stream);

    // Whether it has a whole chunk of this sequence number, or a later one.
    bool reaches(std::uint64_t sequence) const;

private:
    std::optional<File> file_;
    protocol::StreamId stream_;
};

}  // namespace tidemark::server

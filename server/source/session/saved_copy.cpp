#include "server/source/session/saved_copy.hpp"

#include "protocol/last_chunk.hpp"

namespace tidemark::server {

SavedCopy::SavedCopy(const std::string& path, protocol::StreamId stream) : stream_(stream) {
    try {
        file_.emplace(File::openToRead(path));
    } catch (const Error&) {
        // The viewer then offers to save its own.
    }
}

bool SavedCopy::reaches(std::uint64_t sequence) const {
    if (!file_) return false;
    try {
        const struct stat status = file_->status();
        if (status.st_nlink == 0) return false;
        const auto last = protocol::lastNumberedChunk(
            status.st_size, [&](std::uint64_t at, std::size_t n) { return file_->read(at, n); },
            stream_);
        return (last ? last->sequence : 0) >= sequence;
    } catch (const Error&) {
        return false;
    }
}

}  // namespace tidemark::server

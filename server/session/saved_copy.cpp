#include "server/session/saved_copy.hpp"

#include <algorithm>

#include "protocol/chunk.hpp"

namespace tidemark::server {
namespace {

// Of the last whole chunk that has one, or else 0.
std::uint64_t lastSequenceIn(const File& file, std::uint64_t size) {
    constexpr std::uint64_t kStepBytes = 16384;
    for (std::uint64_t end = size; end > 0;) {
        const std::uint64_t begin = end - std::min(end, kStepBytes);
        const protocol::Bytes part =
            file.read(begin, std::min(size, end + protocol::kChunkHeaderBytes) - begin);
        for (; end > begin; --end) {
            const std::uint64_t at = end - 1;
            const auto header = protocol::parseChunkHeader(std::span(part).subspan(at - begin));
            if (header && header->sequence != 0 && at + header->chunkBytes() <= size &&
                protocol::checksumHolds(file.read(at, header->chunkBytes())))
                return header->sequence;
        }
    }
    return 0;
}

}  // namespace

SavedCopy::SavedCopy(const std::string& path) {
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
        return status.st_nlink != 0 && lastSequenceIn(*file_, status.st_size) >= sequence;
    } catch (const Error&) {
        return false;
    }
}

}  // namespace tidemark::server

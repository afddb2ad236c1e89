#include "server/source/session/file_chunks.hpp"

namespace tidemark::server {

FileScanner::FileScanner(const File& file, std::uint64_t from)
    : file_(file), position_(from), scanner_([this](auto into) { return read(into); }, from) {}

std::optional<ScannedChunk> FileScanner::next(std::uint64_t bytes) {
    limit_ = bytes;
    return scanner_.next();
}

std::size_t FileScanner::read(std::span<std::uint8_t> into) {
    into = into.first(std::min<std::uint64_t>(into.size(), limit_ - position_));
    file_.read(position_, into);
    position_ += into.size();
    return into.size();
}

std::optional<ScannedChunk> FileIndexer::next(std::uint64_t bytes) {
    const auto chunk = scanner_.next(bytes);
    if (!chunk) return std::nullopt;
    if (chunk->damage.bytes > 0) store_.noteDamage(chunk->damage.offset, chunk->damage.bytes);
    store_.append(chunk->bytes, chunk->offset);
    return chunk;
}

}  // namespace tidemark::server

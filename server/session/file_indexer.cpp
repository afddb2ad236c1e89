#include "server/session/file_indexer.hpp"

namespace tidemark::server {

FileIndexer::FileIndexer(const File& file, Store& store)
    : file_(file), store_(store), scanner_([this](auto into) { return read(into); }) {}

std::optional<ScannedChunk> FileIndexer::next(std::uint64_t bytes) {
    limit_ = bytes;
    const auto chunk = scanner_.next();
    if (!chunk) return std::nullopt;
    if (chunk->damage.bytes > 0) store_.noteDamage(chunk->damage.offset, chunk->damage.bytes);
    store_.append(chunk->bytes, chunk->offset);
    return chunk;
}

std::size_t FileIndexer::read(std::span<std::uint8_t> into) {
    into = into.first(std::min<std::uint64_t>(into.size(), limit_ - position_));
    file_.read(position_, into);
    position_ += into.size();
    return into.size();
}

}  // namespace tidemark::server

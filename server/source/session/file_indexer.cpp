#include "server/source/session/file_indexer.hpp"

namespace tidemark::server {

std::optional<ScannedChunk> FileIndexer::next(std::uint64_t bytes) {
    const auto chunk = scanner_.next(bytes);
    if (!chunk) return std::nullopt;
    if (chunk->damage.bytes > 0) store_.noteDamage(chunk->damage.offset, chunk->damage.bytes);
    store_.append(chunk->bytes, chunk->offset);
    return chunk;
}

}  // namespace tidemark::server

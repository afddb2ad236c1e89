#pragma once

#include "server/session/chunk_scanner.hpp"
#include "server/session/file.hpp"
#include "server/store/store.hpp"

namespace tidemark::server {

// Feeds a store with the chunks of a file, which may still be growing.
class FileIndexer {
public:
    FileIndexer(const File& file, Store& store);
    FileIndexer(const FileIndexer&) = delete;

    // Indexes and returns the next chunk that lies within the file's first `bytes`.
    std::optional<ScannedChunk> next(std::uint64_t bytes);

private:
    std::size_t read(std::span<std::uint8_t> into);

    const File& file_;
    Store& store_;
    std::uint64_t position_ = protocol::kPreambleBytes;
    std::uint64_t limit_ = 0;
    ChunkScanner scanner_;
};

}  // namespace tidemark::server

// Reads the chunks of a file in order, and gives them to a store.
#pragma once

#include "server/base/file.hpp"
#include "server/index/store.hpp"
#include "server/source/session/chunk_scanner.hpp"

namespace tidemark::server {

// The chunks of a file, which may still be growing.
class FileScanner {
public:
    explicit FileScanner(const File& file, std::uint64_t from = protocol::kPreambleBytes);
    FileScanner(const FileScanner&) = delete;

    // The next chunk that lies within the file's first `bytes`.
    std::optional<ScannedChunk> next(std::uint64_t bytes);

private:
    std::size_t read(std::span<std::uint8_t> into);

    const File& file_;
    std::uint64_t position_;
    std::uint64_t limit_ = 0;
    ChunkScanner scanner_;
};

// Feeds a store with the chunks of a file, which may still be growing.
class FileIndexer {
public:
    FileIndexer(const File& file, Store& store, std::uint64_t from = protocol::kPreambleBytes)
        : scanner_(file, from), store_(store) {}

    // Indexes and returns the next chunk that lies within the file's first `bytes`.
    std::optional<ScannedChunk> next(std::uint64_t bytes);

private:
    FileScanner scanner_;
    Store& store_;
};

}  // namespace tidemark::server

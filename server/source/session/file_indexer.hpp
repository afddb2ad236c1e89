#pragma once

#include "server/index/store.hpp"
#include "server/source/session/file_scanner.hpp"

namespace tidemark::server {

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

// Reads the chunks of a file in order, and gives them to a store.
#pragma once

#include "server/source/session/capture_file.hpp"
#include "server/source/session/chunk_scanner.hpp"

namespace tidemark::server {

// The chunks of a file, which may still be growing.
class FileScanner {
public:
    explicit FileScanner(const File& file, std::uint64_t from = protocol::kPreambleBytes);
    // Only those of the capture's own stream.
    explicit FileScanner(const CaptureFile& file, std::uint64_t from = protocol::kPreambleBytes);
    FileScanner(const FileScanner&) = delete;

    // The next chunk that lies within the file's first `bytes`.
    std::optional<ScannedChunk> next(std::uint64_t bytes);
    void jumpTo(std::uint64_t offset);

private:
    std::size_t read(std::span<std::uint8_t> into);

    const File& file_;
    std::span<const FileSpan> spans_;  // from the current one on; none for the whole file
    std::uint64_t position_;
    std::uint64_t limit_ = 0;
    ChunkScanner scanner_;
};

// Feeds a store with the chunks of a file, which may still be growing.
class FileIndexer {
public:
    template <class AnyFile>
    FileIndexer(const AnyFile& file, Store& store, std::uint64_t from = protocol::kPreambleBytes)
        : scanner_(file, from), store_(store) {}

    // Indexes and returns the next chunk that lies within the file's first `bytes`.
    std::optional<ScannedChunk> next(std::uint64_t bytes);

private:
    FileScanner scanner_;
    Store& store_;
};

}  // namespace tidemark::server

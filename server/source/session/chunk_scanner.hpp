// Cuts the bytes of a file or a socket into whole, sound chunks.
#pragma once

#include <functional>

#include "protocol/chunk.hpp"

namespace tidemark::server {

struct Damage {
    std::uint64_t offset = 0;
    std::uint64_t bytes = 0;
};

struct ScannedChunk {
    protocol::ChunkHeader header;
    protocol::ByteView bytes;  // valid until the scanner is next used
    std::uint64_t offset = 0;
    // What was skipped on the way here. Bytes with only Symbols after them are a torn tail, and no
    // damage: readers append symbols to captures that were cut short.
    Damage damage;
};

class ChunkScanner {
public:
    // Fills the start of the buffer and returns how much; 0 at the end.
    using Source = std::function<std::size_t(std::span<std::uint8_t>)>;

    // The source begins at `offset` in the stream.
    explicit ChunkScanner(Source source, std::uint64_t offset = protocol::kPreambleBytes)
        : source_(std::move(source)), offset_(offset) {}

    // Nothing at the end of the source. If that fell between two chunks, the source may go on.
    // Throws Error once the chunks claim to unpack to far more than any recording's do.
    std::optional<ScannedChunk> next();
    // The source goes on at `offset`. What is left from before counts as damage.
    void jumpTo(std::uint64_t offset);

private:
    protocol::ByteView unread() const { return {buffer_.data() + begin_, end_ - begin_}; }
    bool fill(std::size_t bytes);
    std::optional<protocol::ChunkHeader> soundChunkAhead();
    void advance(std::size_t bytes);
    void countUnpacked(const protocol::ChunkHeader& header);

    Source source_;
    protocol::Bytes buffer_;
    std::size_t begin_ = 0;
    std::size_t end_ = 0;
    std::uint64_t offset_;
    std::uint64_t passedBytes_ = offset_;  // the same, less the jumps
    std::uint64_t checkedInVain_ = 0;
    Damage damage_;
    std::uint64_t leastStoredBytes_ = 0;  // that a sound writer would have taken for these chunks
};

}  // namespace tidemark::server

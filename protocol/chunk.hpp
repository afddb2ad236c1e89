// Framing: the preamble, and chunks with their compression and checksum.
#pragma once

#include <memory>
#include <optional>

#include "protocol/protocol.hpp"

struct ZSTD_CCtx_s;

namespace tidemark::protocol {

inline constexpr std::size_t kPreambleBytes = 12;
inline constexpr std::size_t kChunkHeaderBytes = 32;

Bytes preamble();
// Throws FormatError unless `start` begins a stream that this version can read.
void checkPreamble(ByteView start);

struct ChunkHeader {
    ChunkKind kind{};
    std::uint64_t sequence = 0;
    std::uint32_t storedBytes = 0;
    std::uint32_t rawBytes = 0;
    StreamId stream = 0;

    std::size_t chunkBytes() const { return kChunkHeaderBytes + storedBytes; }
};

// Nothing if `start` is too short, lacks the marker or claims sizes past the limit.
std::optional<ChunkHeader> parseChunkHeader(ByteView start);
// The offset of the next possible chunk marker in `bytes`, or its size.
std::size_t findChunkMarker(ByteView bytes);
// `chunk` is a header and exactly its stored bytes.
bool checksumHolds(ByteView chunk);
// Gives whole chunks another stream number, and the checksums that go with it.
void moveToStream(std::span<std::uint8_t> chunks, StreamId stream);
// The payload of a whole chunk. Throws FormatError if it is damaged.
Bytes unpack(ByteView chunk);

// A payload, and where its columns end: each large one gets entropy tables of its own.
struct Payload {
    Bytes bytes;
    std::vector<std::size_t> columnEnds;
};

class ChunkPacker {
public:
    ChunkPacker();
    Bytes pack(ChunkKind kind, std::uint64_t sequence, const Payload& payload);

private:
    std::unique_ptr<ZSTD_CCtx_s, std::size_t (*)(ZSTD_CCtx_s*)> compressor_;
    Bytes scratch_;
};

}  // namespace tidemark::protocol

#include "protocol/chunk.hpp"

#include <xxhash.h>
#define ZSTD_STATIC_LINKING_ONLY
#include <zstd.h>

#include <algorithm>
#include <cstring>
#include <new>
#include <string>

#include "protocol/bytes.hpp"
#include "protocol/packing.hpp"

namespace tidemark::protocol {
namespace {

constexpr std::string_view kMagic = "TIDEMARK";
constexpr std::string_view kMarker = "TIDE";
constexpr unsigned kKindBits = 8;
constexpr std::size_t kChecksumOffset = 24;
// Below this, a block header and tables of its own cost a column more than they save.
constexpr std::size_t kOwnBlockBytes = 512;
constexpr int kCompressionLevel = 1;
// Memory columns have either long repeats or none, so a hasty search for them loses little.
constexpr int kMemoryCompressionLevel = -7;

std::uint64_t checksumOf(ByteView header, ByteView frame) {
    const std::uint64_t seed = XXH3_64bits(header.data(), kChecksumOffset);
    return XXH3_64bits_withSeed(frame.data(), frame.size(), seed);
}

// Fills `room` with a frame that zstd skips.
std::size_t writePadding(std::span<std::uint8_t> room) {
    const Bytes zeros(room.size() - ZSTD_SKIPPABLEHEADERSIZE);
    return ZSTD_writeSkippableFrame(room.data(), room.size(), zeros.data(), zeros.size(), 0);
}

}  // namespace

Bytes preamble() {
    Bytes bytes;
    append(bytes, bytesOf(kMagic));
    appendFixed(bytes, kFormatVersion);
    return bytes;
}

void checkPreamble(ByteView start) {
    ByteReader reader(start);
    if (start.size() < kPreambleBytes || !reader.consume(kMagic))
        throw FormatError("not a Tidemark capture");
    const auto version = reader.fixed<std::uint32_t>();
    if (version > kFormatVersion)
        throw FormatError("written by a newer Tidemark (format " + std::to_string(version) +
                          "; this one reads up to " + std::to_string(kFormatVersion) + ")");
}

std::optional<ChunkHeader> parseChunkHeader(ByteView start) {
    ByteReader reader(start);
    if (start.size() < kChunkHeaderBytes || !reader.consume(kMarker)) return std::nullopt;
    const auto kindAndStream = reader.fixed<std::uint32_t>();
    const ChunkHeader header{static_cast<ChunkKind>(kindAndStream), reader.fixed<std::uint64_t>(),
                             reader.fixed<std::uint32_t>(), reader.fixed<std::uint32_t>(),
                             kindAndStream >> kKindBits};
    if (header.storedBytes > kMaxChunkBytes || header.rawBytes > kMaxChunkBytes)
        return std::nullopt;
    return header;
}

std::size_t findChunkMarker(ByteView bytes) {
    const std::string_view text = textOf(bytes);
    if (const std::size_t at = text.find(kMarker); at != std::string_view::npos) return at;
    for (std::size_t part = kMarker.size() - 1; part > 0; --part)
        if (text.ends_with(kMarker.substr(0, part))) return text.size() - part;
    return text.size();
}

bool checksumHolds(ByteView chunk) {
    if (chunk.size() < kChunkHeaderBytes) return false;
    return ByteReader(chunk.subspan(kChecksumOffset)).fixed<std::uint64_t>() ==
           checksumOf(chunk, chunk.subspan(kChunkHeaderBytes));
}

void moveToStream(std::span<std::uint8_t> chunks, StreamId stream) {
    while (const std::optional<ChunkHeader> header = parseChunkHeader(chunks)) {
        const std::span<std::uint8_t> chunk = chunks.first(header->chunkBytes());
        chunks = chunks.subspan(chunk.size());
        if (header->stream == stream) continue;
        const std::uint32_t kindAndStream =
            static_cast<std::uint32_t>(header->kind) | stream << kKindBits;
        std::memcpy(&chunk[kMarker.size()], &kindAndStream, sizeof kindAndStream);
        const std::uint64_t checksum = checksumOf(chunk, chunk.subspan(kChunkHeaderBytes));
        std::memcpy(&chunk[kChecksumOffset], &checksum, sizeof checksum);
    }
}

Bytes unpack(ByteView chunk) {
    const std::optional<ChunkHeader> header = parseChunkHeader(chunk);
    if (!header || header->chunkBytes() != chunk.size() || !checksumHolds(chunk))
        throw FormatError("a chunk's checksum does not hold");
    Bytes payload(header->rawBytes);
    const std::size_t size = ZSTD_decompress(payload.data(), payload.size(),
                                             chunk.data() + kChunkHeaderBytes, header->storedBytes);
    if (size != payload.size()) throw FormatError("a chunk does not decompress to its stated size");
    return payload;
}

ChunkPacker::ChunkPacker() : compressor_(ZSTD_createCCtx(), ZSTD_freeCCtx) {
    if (!compressor_) throw std::bad_alloc();
    // Negative levels would leave entropy coding out.
    ZSTD_CCtx_setParameter(compressor_.get(), ZSTD_c_literalCompressionMode, ZSTD_ps_enable);
}

Bytes ChunkPacker::pack(ChunkKind kind, std::uint64_t sequence, const Payload& payload) {
    const Bytes& raw = payload.bytes;
    scratch_.resize(std::max(scratch_.size(), ZSTD_compressBound(raw.size()) + raw.size() / 64));
    ZSTD_outBuffer frame{scratch_.data(), scratch_.size(), 0};
    ZSTD_inBuffer input{raw.data(), 0, 0};
    const auto compressUpTo = [&](std::size_t end, ZSTD_EndDirective directive) {
        input.size = end;
        // The frame has room for the worst case, so only memory can be lacking.
        if (ZSTD_compressStream2(compressor_.get(), &frame, &input, directive) != 0)
            throw std::bad_alloc();
    };
    const bool isMemory = kind == ChunkKind::Memory;
    ZSTD_CCtx_setParameter(compressor_.get(), ZSTD_c_compressionLevel,
                           isMemory ? kMemoryCompressionLevel : kCompressionLevel);
    ZSTD_CCtx_setParameter(compressor_.get(), ZSTD_c_minMatch, isMemory ? 7 : 0);
    ZSTD_CCtx_setParameter(compressor_.get(), ZSTD_c_hashLog, isMemory ? 10 : 0);
    ZSTD_CCtx_setPledgedSrcSize(compressor_.get(), raw.size());
    for (const std::size_t end : payload.columnEnds)
        if (end >= input.pos + kOwnBlockBytes && end < raw.size()) compressUpTo(end, ZSTD_e_flush);
    compressUpTo(raw.size(), ZSTD_e_end);

    // The scratch space has a 64th to spare.
    if (const std::size_t least = raw.size() / mostRawBytesPerStored(kind);
        frame.pos + kChunkHeaderBytes < least)
        frame.pos += writePadding(std::span(scratch_).subspan(frame.pos, least - frame.pos));

    const ByteView stored{scratch_.data(), frame.pos};
    Bytes chunk;
    chunk.reserve(kChunkHeaderBytes + stored.size());
    append(chunk, bytesOf(kMarker));
    appendFixed(chunk, static_cast<std::uint32_t>(kind));
    appendFixed(chunk, sequence);
    appendFixed(chunk, static_cast<std::uint32_t>(stored.size()));
    appendFixed(chunk, static_cast<std::uint32_t>(raw.size()));
    appendFixed(chunk, checksumOf(chunk, stored));
    append(chunk, stored);
    return chunk;
}

}  // namespace tidemark::protocol

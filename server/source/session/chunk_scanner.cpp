#include "server/source/session/chunk_scanner.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "protocol/packing.hpp"
#include "server/base/error.hpp"

namespace tidemark::server {

using namespace protocol;

namespace {

// Most processes of a large job have only a few small chunks.
constexpr std::size_t kFirstReadBytes = std::size_t{16} << 10;
constexpr std::size_t kReadBytes = std::size_t{256} << 10;

// A run of false headers that each claim a huge chunk would take quadratic time to rule out.
std::uint64_t checkingAllowance(std::uint64_t offset) { return 8 * (kMaxChunkBytes + offset); }

// For streams whose writer did not pad: 256 MiB of texts, or 4 GiB of events.
constexpr std::uint64_t kSpareStoredBytes = std::uint64_t{512} << 10;

}  // namespace

std::optional<ScannedChunk> ChunkScanner::next() {
    while (fill(kChunkHeaderBytes)) {
        if (const auto header = soundChunkAhead()) {
            ScannedChunk chunk{*header, unread().first(header->chunkBytes()), offset_};
            if (header->kind != ChunkKind::Symbols) chunk.damage = std::exchange(damage_, {});
            advance(chunk.bytes.size());
            countUnpacked(*header);
            return chunk;
        }
        const std::size_t skipped = 1 + findChunkMarker(unread().subspan(1));
        if (damage_.bytes == 0) damage_.offset = offset_;
        damage_.bytes += skipped;
        advance(skipped);
    }
    return std::nullopt;
}

void ChunkScanner::jumpTo(std::uint64_t offset) {
    if (damage_.bytes == 0) damage_.offset = offset_;
    damage_.bytes += unread().size();
    begin_ = end_ = 0;
    offset_ = offset;
}

std::optional<ChunkHeader> ChunkScanner::soundChunkAhead() {
    const auto header = parseChunkHeader(unread());
    if (!header) return std::nullopt;
    const std::size_t bytes = header->chunkBytes();
    if (checkedInVain_ + bytes > checkingAllowance(offset_) || !fill(bytes)) return std::nullopt;
    if (checksumHolds(unread().first(bytes))) return header;
    checkedInVain_ += bytes;
    return std::nullopt;
}

// The buffer grows with the bytes that arrive, never with what a header claims.
bool ChunkScanner::fill(std::size_t bytes) {
    while (end_ - begin_ < bytes) {
        if (begin_ >= end_ - begin_) {
            std::ranges::copy(unread(), buffer_.begin());
            end_ -= std::exchange(begin_, 0);
        }
        const std::size_t wanted = std::clamp(passedBytes_ + end_, kFirstReadBytes, kReadBytes);
        buffer_.resize(std::max(buffer_.size(), end_ + wanted));
        const std::size_t received = source_({buffer_.data() + end_, wanted});
        if (received == 0) return false;
        end_ += received;
    }
    return true;
}

void ChunkScanner::countUnpacked(const ChunkHeader& header) {
    const std::uint64_t perByte = mostRawBytesPerStored(header.kind);
    leastStoredBytes_ += header.rawBytes / perByte;
    if (leastStoredBytes_ > passedBytes_ + kSpareStoredBytes)
        throw Error(
            fmt::format("the capture is refused: up to byte {} it unpacks to over {} times its "
                        "size, which is the limit",
                        offset_, perByte));
}

void ChunkScanner::advance(std::size_t bytes) {
    begin_ += bytes;
    offset_ += bytes;
    passedBytes_ += bytes;
}

}  // namespace tidemark::server

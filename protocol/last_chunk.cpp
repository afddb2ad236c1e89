#include "protocol/last_chunk.hpp"

#include <algorithm>

namespace tidemark::protocol {

std::optional<ChunkHeader> lastNumberedChunk(std::uint64_t size, const ReadBytes& read,
                                             std::optional<StreamId> stream) {
    constexpr std::uint64_t kStepBytes = 16384;
    for (std::uint64_t end = size; end > 0;) {
        const std::uint64_t begin = end - std::min(end, kStepBytes);
        const Bytes part = read(begin, std::min(size, end + kChunkHeaderBytes) - begin);
        for (; end > begin; --end) {
            const std::uint64_t at = end - 1;
            const auto header = parseChunkHeader(std::span(part).subspan(at - begin));
            if (header && header->sequence != 0 &&
                header->stream == stream.value_or(header->stream) &&
                at + header->chunkBytes() <= size && checksumHolds(read(at, header->chunkBytes())))
                return header;
        }
    }
    return std::nullopt;
}

}  // namespace tidemark::protocol

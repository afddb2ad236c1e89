// Tells how far a stream reaches, from its end and so without reading it all.
#pragma once

#include <functional>

#include "protocol/chunk.hpp"

namespace tidemark::protocol {

using ReadBytes = std::function<Bytes(std::uint64_t offset, std::size_t bytes)>;

// The last whole chunk that has a sequence number, of one stream or of any. `read` gives just as
// many bytes, or throws.
std::optional<ChunkHeader> lastNumberedChunk(std::uint64_t size, const ReadBytes& read,
                                             std::optional<StreamId> stream = std::nullopt);

}  // namespace tidemark::protocol

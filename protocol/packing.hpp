// How tightly chunks may be packed. A writer pads those that would go past this, so a reader can
// refuse a stream that does as a decompression bomb.
#pragma once

#include "protocol/protocol.hpp"

namespace tidemark::protocol {

// The events of a tight loop pack to a 2,000th, and cost a reader only time. All else it must keep.
constexpr std::uint64_t mostRawBytesPerStored(ChunkKind kind) {
    const bool isEvents =
        kind == ChunkKind::Memory || kind == ChunkKind::Timeline || kind == ChunkKind::Gpu;
    return isEvents ? 8000 : 500;
}

}  // namespace tidemark::protocol

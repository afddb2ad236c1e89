// Packs resolved frames into Symbols chunks.
#pragma once

#include "protocol/chunk.hpp"
#include "protocol/records.hpp"

namespace tidemark::server {

// Gathers rows into Symbols chunks that stay far below the format's limits.
class SymbolChunks {
public:
    // The source frames of one address, innermost first.
    void add(protocol::Id module, std::uint64_t offset, std::vector<protocol::Symbol> frames);
    void add(protocol::SymbolProblem problem);
    // All that was added since the last call.
    std::vector<protocol::Bytes> take();

private:
    void flush();

    protocol::ChunkPacker packer_;
    protocol::Symbols pending_;
    std::size_t bytes_ = 0;
    std::vector<protocol::Bytes> chunks_;
};

}  // namespace tidemark::server

// Reads a stream once, chunk by chunk, and keeps what queries need to answer quickly.
#pragma once

#include <memory>

#include "protocol/chunk.hpp"

namespace tidemark::server {

class Capture;

// Where the chunks lie, so that detail can be decoded again on demand.
class ChunkSource {
public:
    virtual ~ChunkSource() = default;
    // Called from any thread. Throws Error.
    virtual protocol::Bytes read(std::uint64_t offset, std::size_t bytes) const = 0;
};

// Used by one thread; the snapshots that it hands out may be used by any.
class Store {
public:
    explicit Store(std::shared_ptr<const ChunkSource> source);
    ~Store();

    // `chunk` is whole, its checksum holds, and it can be read back at `offset` (a Tick need not
    // be). One that breaks the format is skipped and shown as a gap; this never throws for it.
    void append(protocol::ByteView chunk, std::uint64_t offset);
    // Bytes between chunks that could not be read.
    void noteDamage(std::uint64_t offset, std::uint64_t bytes);

    std::shared_ptr<const Capture> snapshot();

private:
    class Indexer;
    std::unique_ptr<Indexer> indexer_;
};

}  // namespace tidemark::server

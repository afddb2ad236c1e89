// Reads a stream once, chunk by chunk, and keeps what queries need to answer quickly.
#pragma once

#include <memory>

#include "server/model/chunk_reader.hpp"

namespace tidemark::server {

// Used by one thread; the snapshots that it hands out may be used by any.
class Store {
public:
    // A `sibling` reads another part of the same stream, on the same thread. The two share their
    // catalog, so that indexes mean the same in the snapshots of both.
    explicit Store(std::shared_ptr<const ChunkSource> source, const Store* sibling = nullptr);
    ~Store();

    // `chunk` is whole, its checksum holds, and it can be read back at `offset` (a Tick need not
    // be). One that breaks the format is skipped and shown as a gap; this never throws for it.
    void append(protocol::ByteView chunk, std::uint64_t offset);
    // Bytes between chunks that could not be read.
    void noteDamage(std::uint64_t offset, std::uint64_t bytes);

    // Indexes the chunks that are still being decoded ahead. A snapshot does so by itself.
    void catchUp();
    std::shared_ptr<const Capture> snapshot();
    // The last snapshot: the store must not be used afterwards, and must have no sibling. It frees
    // what only indexing needs as it goes, and so takes less memory than snapshot().
    std::shared_ptr<const Capture> finish();
    // The modules, and the frames that are used in them.
    protocol::Definitions codeInUse();
    // Those whose frames lack names or lines, as the Symbols chunks so far say.
    std::vector<protocol::ModuleDef> modulesWithProblems();

    // Takes only the definitions of a Definitions or Restated chunk, whatever its number.
    void defineAhead(protocol::ByteView chunk, std::uint64_t offset);
    // For a store that was given a checkpoint ahead of the chunks before it: a snapshot that says
    // so. Null if the checkpoint was of no use.
    std::shared_ptr<const Capture> preview();
    // Forgets all but the catalog, so that indexes mean the same in later snapshots.
    void startOver();

private:
    struct Contents;
    class Indexer;
    std::shared_ptr<Contents> contents_;
    std::shared_ptr<Capture> capture_;  // the one in the contents, unless they came from a sibling
    std::unique_ptr<Indexer> indexer_;
};

}  // namespace tidemark::server

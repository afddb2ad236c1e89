// A checkpoint that is read in order to go on after a gap.
#pragma once

#include "server/index/blocks_by_id.hpp"
#include "server/model/capture.hpp"

namespace tidemark::server {

struct Checkpoint {
    Time time = 0;
    std::vector<ChunkRef> liveBlockChunks;
    BlocksById live;
    std::unordered_map<SiteIndex, protocol::SiteState> sites;
    protocol::CheckpointEnd end;
    Resumption resumption;
};

// Gathers its chunks and checks that they agree. All methods throw FormatError.
class CheckpointLoader {
public:
    CheckpointLoader(const Catalog& catalog, const protocol::CheckpointStart& start);

    void addLiveBlocks(protocol::ByteView payload, const ChunkRef& chunk);
    void add(const protocol::SiteStates& states, const ChunkRef& chunk);
    Checkpoint finish(protocol::CheckpointEnd end, const ChunkRef& chunk);

private:
    void checkSites() const;
    void checkTotals() const;
    void checkOutline() const;

    const Catalog& catalog_;
    protocol::CheckpointStart start_;
    std::vector<Block> blocks_;
    Checkpoint checkpoint_;
};

}  // namespace tidemark::server

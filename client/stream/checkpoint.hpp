// Restates the definitions, live blocks and totals, so that a reader can start there and be exact.
#pragma once

#include "client/stream/blocks_by_address.hpp"

namespace tidemark::client {

// Nothing may be pending in the stream. `outline` is for blocks that have missed events, and so
// have no outline of their own.
void writeCheckpoint(BlocksByAddress& blocks, const Dictionary& dictionary, StreamWriter& stream,
                     protocol::Time time, std::vector<protocol::Zone> openZones,
                     std::vector<protocol::OutlineRun> outline = {});

}  // namespace tidemark::client

// Writes the accesses of a program or a GPU kernel, each with the live block that it falls in.
#pragma once

#include "client/stream/blocks_by_address.hpp"

namespace tidemark::client {

// Of `access`, the pool, block and position are filled in here.
void writeAccess(BlocksByAddress& blocks, Pool& pool, protocol::Access access,
                 StreamWriter& stream);
// The same for the innermost block around each word, if there is one.
void writeAccessesAround(BlocksByAddress& blocks, std::span<const std::uint64_t> words,
                         protocol::Access access, StreamWriter& stream);

}  // namespace tidemark::client

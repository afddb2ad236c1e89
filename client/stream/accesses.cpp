#include "client/stream/accesses.hpp"

#include <algorithm>

#include "client/stream/nesting.hpp"

namespace tidemark::client {

using namespace protocol;

void writeAccess(BlocksByAddress& blocks, Pool& pool, Access access, StreamWriter& stream) {
    const LiveEntry* const block = blocks.blockAround(pool, access.address);
    if (block == nullptr && blocks.pause().isOn()) return;
    access.pool = pool.definition.id;
    access.block = block != nullptr ? block->id : 0;
    access.position = blocks.eventCount();
    stream.timeline().accesses.push_back(access);
}

void writeAccessesAround(BlocksByAddress& blocks, std::span<const std::uint64_t> words,
                         Access access, StreamWriter& stream) {
    std::vector<Access>& accesses = stream.timeline().accesses;
    const std::size_t first = accesses.size();
    access.position = blocks.eventCount();
    for (const std::uint64_t word : words) {
        if (word < nesting::kLowestAddress) continue;
        const LiveEntry* innermost = nullptr;
        std::pair<unsigned, BlockId> deepest;  // and of those, the newest
        for (Pool& pool : blocks.pools()) {
            if (pool.live.size() == 0 || pool.handsOutOffsets || pool.isMalloc || pool.isMmap)
                continue;
            const LiveEntry* const block = blocks.blockAround(pool, word);
            if (block == nullptr) continue;
            const Container* const around = nesting::containerOf(pool, block->address);
            const std::pair rank(around != nullptr ? nesting::depthInside(*around) : 0, block->id);
            if (rank < deepest) continue;
            deepest = rank;
            innermost = block;
            access.pool = pool.definition.id;
        }
        if (innermost == nullptr) continue;
        access.address = word;
        access.block = innermost->id;
        const std::span earlier = std::span(accesses).subspan(first);
        if (std::ranges::find(earlier, access.block, &Access::block) == earlier.end())
            accesses.push_back(access);
    }
}

}  // namespace tidemark::client

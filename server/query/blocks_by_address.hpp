// Finds the block of a pool that an address lies in.
#pragma once

#include <map>

#include "server/model/types.hpp"

namespace tidemark::server {

template <class Value>
class BlocksByAddress {
public:
    void add(PoolId pool, std::uint64_t address, std::uint64_t size, Value value) {
        blocks_[{pool, address}] = {size, value};
    }
    void remove(PoolId pool, std::uint64_t address) { blocks_.erase({pool, address}); }

    // An empty block holds its own address.
    Value* find(PoolId pool, std::uint64_t address) {
        auto found = blocks_.upper_bound({pool, address});
        if (found == blocks_.begin() || (--found)->first.first != pool) return nullptr;
        const std::uint64_t offset = address - found->first.second;
        return offset == 0 || offset < found->second.first ? &found->second.second : nullptr;
    }

private:
    std::map<std::pair<PoolId, std::uint64_t>, std::pair<std::uint64_t, Value>> blocks_;
};

}  // namespace tidemark::server

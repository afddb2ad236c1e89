// The reserved bytes of one msmemscope pool. Several allocators may share an event type, such as
// PyTorch's caching and workspace allocators, and each row has only the `total` of its own one.
// Rows do not name their allocator, so it is told from how their `total` and `used` go on.
#pragma once

#include "server/source/import/formats/memscope_rows.hpp"

namespace tidemark::server::importing {

class MemscopeReserve {
public:
    // `row` has a `total`. Returns the sum over the allocators, if that has changed.
    std::optional<std::uint64_t> follow(const MemscopeRow& row);
    void forget() { allocators_.clear(); }

private:
    struct Allocator {
        std::uint64_t total = 0;
        std::uint64_t used = 0;
    };

    Allocator& allocatorOf(const MemscopeRow& row);

    std::vector<Allocator> allocators_;
    std::optional<std::uint64_t> sum_;
};

}  // namespace tidemark::server::importing

// The blocks that a forked process has from its parent. They are not its to lose, but its own
// blocks may hang from them. If they are not known, a scan must take the whole heap for a root.
#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include "server/host/scan/address_span.hpp"
#include "server/host/scan/large_vector.hpp"

namespace tidemark::server {

using BlockSpans = LargeVector<AddressSpan>;

// Those of `older` that overlap none of `newer`. The others have been freed.
BlockSpans survivorsOf(const BlockSpans& older, BlockSpans newer);

// Keeps the blocks that processes had at their latest forks, for any thread.
class ForkedHeaps {
public:
    static constexpr std::size_t kMaxBlocks = 2'000'000;  // of all forks together

    // `fork` tells the forks of one process apart.
    void add(std::uint32_t pid, std::uint32_t fork, BlockSpans blocks);
    // Null if it is not known.
    std::shared_ptr<const BlockSpans> find(std::uint32_t pid, std::uint32_t fork) const;

private:
    struct Entry {
        std::uint32_t pid;
        std::uint32_t fork;
        std::shared_ptr<const BlockSpans> blocks;
    };

    mutable std::mutex mutex_;
    std::deque<Entry> entries_;  // the latest first
    std::size_t blocks_ = 0;
};

}  // namespace tidemark::server

// What the driver's own caching allocators keep: stream-ordered pools, and the memory of graphs.
#pragma once

#include <map>
#include <vector>

#include "client/cuda/blocks.hpp"
#include "client/cuda/driver.hpp"
#include "client/cuda/worker.hpp"

namespace tidemark::client::cuda {

class Reserves {
public:
    // A stream-ordered pool. With no handle it is the device's default pool, or its graphs' memory.
    struct Source {
        Pool pool;
        CUmemoryPool handle = nullptr;
        auto operator<=>(const Source&) const =
            default;  // NOLINT(modernize-use-nullptr): a false alarm
    };

    Reserves(Blocks& blocks, Worker& worker) : blocks_(blocks), worker_(worker) {}

    // After a block was taken from the source, which is watched from then on. Until the driver has
    // been asked, a pool is taken to keep at least its live blocks.
    void noteUse(const Source& source);
    void refreshSoon();
    void forget(CUmemoryPool handle);

    // Not from a callback. A pool gives memory back when a stream is synchronised, which the hook
    // does not see.
    void refresh();

private:
    std::vector<Source> sources();
    void store(const Source& source, Reserved reading);
    // Returns whether the total has changed.
    bool recordTotalOf(Pool pool);

    Blocks& blocks_;
    Worker& worker_;
    std::mutex mutex_;
    std::map<Source, Reserved> readings_;
    std::map<Pool, std::uint64_t> recorded_;
    std::atomic<bool> refreshIsPosted_ = false;
};

}  // namespace tidemark::client::cuda

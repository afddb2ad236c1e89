// What the driver's own caching allocators keep: stream-ordered pools, and the memory of graphs.
#pragma once

#include <map>
#include <vector>

#include "client/cuda/blocks.hpp"

namespace tidemark::client::cuda {

class Reserves {
public:
    // A stream-ordered pool, or with no handle the graphs of a device.
    struct Source {
        Pool pool;
        CUmemoryPool handle = nullptr;
        auto operator<=>(const Source&) const =
            default;  // NOLINT(modernize-use-nullptr): a false alarm
    };

    explicit Reserves(Blocks& blocks) : blocks_(blocks) {}

    // Asks the driver, and watches the source from now on.
    void refresh(const Source& source);
    void refresh(CUmemoryPool handle);
    // A pool gives memory back when a stream is synchronised, which the hook does not see.
    void refreshAll();
    void forget(CUmemoryPool handle);

private:
    struct Reading {
        std::uint64_t bytes = 0;
        std::uint64_t serial = 0;
    };

    std::vector<Source> sources();
    void recordTotalOf(Pool pool);

    Blocks& blocks_;
    std::mutex mutex_;
    std::map<Source, Reading> readings_;
    std::atomic<std::uint64_t> nextSerial_ = 1;
};

}  // namespace tidemark::client::cuda

// Where the memory of each stream-ordered pool lies, and which pool is a device's current one. An
// allocation names neither, so both are kept from the calls that gave the app its pools.
#pragma once

#include "client/cuda/reserves.hpp"

namespace tidemark::client::cuda {

class StreamPools {
public:
    using Source = Reserves::Source;

    void addCreated(CUmemoryPool handle, Pool pool) {
        const std::scoped_lock lock(mutex_);
        sources_[handle] = {pool, handle};
    }

    // A pool that the driver hands out is a default one, unless the app has created it.
    void addFound(CUmemoryPool handle, Pool pool) {
        const std::scoped_lock lock(mutex_);
        Source& source = sources_[handle];
        if (source.handle == nullptr) source.pool = pool;
    }

    void remove(CUmemoryPool handle) {
        const std::scoped_lock lock(mutex_);
        sources_.erase(handle);
        std::erase_if(current_, [&](const auto& entry) { return entry.second == handle; });
    }

    void setCurrent(int device, CUmemoryPool handle) {
        const std::scoped_lock lock(mutex_);
        current_[device] = handle;
    }

    // With no handle, of the device's current pool.
    Source sourceOf(CUmemoryPool handle, int device) {
        const std::scoped_lock lock(mutex_);
        const auto found = sources_.find(handle != nullptr ? handle : current_[device]);
        return found != sources_.end() ? found->second
                                       : Source{{Pool::Memory::StreamOrdered, device}};
    }

private:
    std::mutex mutex_;
    std::unordered_map<CUmemoryPool, Source> sources_;
    std::unordered_map<int, CUmemoryPool> current_;  // by device
};

}  // namespace tidemark::client::cuda

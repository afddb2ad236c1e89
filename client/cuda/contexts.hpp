// The app's contexts, through which the devices are asked for their figures, and their streams.
#pragma once

#include <atomic>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "client/cuda/driver.hpp"
#include "client/cuda/worker.hpp"

namespace tidemark::client::cuda {

// CUPTI answers this, and allows it in a callback.
int deviceOf(CUcontext context);

class Contexts {
public:
    explicit Contexts(Worker& worker) : worker_(worker) {}

    void add(CUcontext context);
    void remove(CUcontext context);
    bool has(CUcontext context);
    // CUPTI announces a context before it is ready. It is left alone until a call has succeeded in
    // it, and then gives its first snapshot.
    void confirm(CUcontext context);

    void addStream(CUstream stream, CUcontext context);
    void removeStream(CUstream stream);
    // A stream need not belong to the context that is current. The default ones do.
    CUcontext contextOf(CUstream stream, CUcontext current);

    // Around each call that may change what a device holds.
    void beginChange() { ++changesBegun_; }
    void endChange() { ++changesEnded_; }

    // Any context that is ready on the device, or null.
    CUcontext oneOn(int device);

    // From a callback. Returns the figures, unless they are late.
    std::optional<DeviceMemory> awaitSnapshot(CUcontext context);

    // Not from a callback. During a change the driver's figures and the recorded blocks disagree,
    // so unless `always` is set a snapshot is left out then. Returns whether all were taken.
    bool takeSnapshots(bool always);

private:
    struct Known {
        CUcontext context = nullptr;
        int device = 0;
        bool ready = false;
    };

    std::vector<Known> oneForEachDevice();

    Worker& worker_;
    std::mutex mutex_;
    std::vector<Known> known_;
    std::unordered_map<CUstream, CUcontext> streams_;
    std::atomic<std::uint64_t> changesBegun_ = 0;
    std::atomic<std::uint64_t> changesEnded_ = 0;
};

}  // namespace tidemark::client::cuda

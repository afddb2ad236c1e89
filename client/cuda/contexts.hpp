// The app's contexts, through which the devices are asked for their figures.
#pragma once

#include <cuda.h>

#include <atomic>
#include <mutex>
#include <vector>

namespace tidemark::client::cuda {

int deviceOf(CUcontext context);

class Contexts {
public:
    void add(CUcontext context);
    void remove(CUcontext context);
    // CUPTI announces a context before it is ready. It is left alone until a call has succeeded in
    // it, and then gives its first snapshot.
    void confirm(CUcontext context);

    // Around each call that may change what a device holds.
    void beginChange() { ++changesBegun_; }
    void endChange() { ++changesEnded_; }

    // During a change the driver's figures and the recorded blocks disagree, so unless `always` is
    // set a snapshot is left out then. Returns whether all were taken.
    bool takeSnapshots(bool always);

private:
    struct Known {
        CUcontext context = nullptr;
        int device = 0;
        bool ready = false;
    };

    std::vector<Known> oneForEachDevice();

    std::mutex mutex_;
    std::vector<Known> known_;
    std::atomic<std::uint64_t> changesBegun_ = 0;
    std::atomic<std::uint64_t> changesEnded_ = 0;
};

}  // namespace tidemark::client::cuda

// The stream captures that are under way. A capture also ends with its stream or its context.
#pragma once

#include <cuda.h>

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>

namespace tidemark::client::cuda {

class Captures {
public:
    void begin(CUstream stream, CUcontext context) {
        const std::scoped_lock lock(mutex_);
        contexts_[keyOf(stream)] = context;
        any_ = true;
    }

    void end(CUstream stream) {
        endIf([&](const auto& capture) { return capture.first == keyOf(stream); });
    }

    void endAllOf(CUcontext context) {
        endIf([&](const auto& capture) { return capture.second == context; });
    }

    bool any() const { return any_; }

    bool anyIn(CUcontext context) {
        const std::scoped_lock lock(mutex_);
        return std::ranges::any_of(contexts_,
                                   [&](const auto& capture) { return capture.second == context; });
    }

private:
    // The legacy stream cannot be captured, so the null stream is the thread's own.
    static const void* keyOf(CUstream stream) {
        static constinit thread_local char ofThisThread = 0;
        if (stream == nullptr || stream == CU_STREAM_PER_THREAD) return &ofThisThread;
        return stream;
    }

    void endIf(const auto& matches) {
        const std::scoped_lock lock(mutex_);
        std::erase_if(contexts_, matches);
        any_ = !contexts_.empty();
    }

    std::mutex mutex_;
    std::map<const void*, CUcontext> contexts_;  // by stream
    std::atomic<bool> any_ = false;
};

}  // namespace tidemark::client::cuda

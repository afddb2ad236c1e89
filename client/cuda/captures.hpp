// The stream captures that are under way, followed through the app's calls. A capture spreads to
// each stream that waits for one of its events. It also ends with its first stream or its context.
#pragma once

#include "client/cuda/graphs.hpp"

namespace tidemark::client::cuda {

// The streams given here are never null: see Call::named.
class Captures {
public:
    explicit Captures(Graphs& graphs) : graphs_(graphs) {}

    // `target` is null unless the app captures into a graph that it has already.
    void begin(CUstream stream, CUcontext context, CUgraph target);
    // `result` is null if the capture gave no graph.
    void end(CUstream stream, CUgraph result);
    void endAllOf(CUcontext context);

    void recordEvent(CUevent event, CUstream stream);
    void waitForEvent(CUevent event, CUstream stream);

    // The graph that takes the stream's work, or null if that work is going to run.
    CUgraph graphOf(CUstream stream);
    bool anyIn(CUcontext context);

private:
    struct Capture {
        const void* firstStream = nullptr;
        CUcontext context = nullptr;
        CUgraph target = nullptr;

        // Until the driver names the graph, the capture's own address does.
        CUgraph graph() { return target != nullptr ? target : reinterpret_cast<CUgraph>(this); }
    };
    using Shared = std::shared_ptr<Capture>;

    void finish(const Shared& capture, CUgraph result);

    Graphs& graphs_;
    std::mutex mutex_;
    std::unordered_map<const void*, Shared> streams_;
    std::unordered_map<CUevent, Shared> events_;
    std::atomic<bool> any_ = false;
};

}  // namespace tidemark::client::cuda

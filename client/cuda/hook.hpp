// The state of the CUDA hook, and the driver calls that it watches. Their callbacks run on the
// calling thread, so they have its stack, and the runtime's calls pass through them. A callback
// never calls the driver: it has the parameters, CUPTI's own queries, and the Worker.
#pragma once

#include <span>
#include <string_view>

#include "client/cuda/captures.hpp"
#include "client/cuda/contexts.hpp"
#include "client/cuda/cupti.hpp"
#include "client/cuda/graphs.hpp"
#include "client/cuda/stream_pools.hpp"
#include "client/cuda/virtual_memory.hpp"

namespace tidemark::client::cuda {

struct Hook {
    Worker worker;
    Blocks blocks;
    Contexts contexts{worker};
    VirtualMemory virtualMemory{blocks};
    StreamPools streamPools;
    Reserves reserves{blocks, worker};
    KernelArguments arguments{blocks, contexts, worker};
    Graphs graphs{blocks, reserves};
    Captures captures{graphs};
    bool recordsWork = false;
};

// Never destroyed: the app may call the driver until the process is gone.
Hook& hook();

// The entry to a driver call, or its exit.
struct Call : CUpti_CallbackData {
    bool perThreadStream = false;  // what the null stream means to it

    bool entering() const { return callbackSite == CUPTI_API_ENTER; }
    bool returned(CUresult result) const {
        return !entering() && *static_cast<const CUresult*>(functionReturnValue) == result;
    }
    bool succeeded() const { return returned(CUDA_SUCCESS); }

    // The stream, with the null one replaced by the default stream that it means.
    CUstream named(CUstream stream) const;
    // The number that the stream has in the records of its kernels.
    std::uint64_t idOf(CUstream stream) const;
    int deviceOfStream(CUstream stream) const;
    // If the stream is being captured, the call only adds a node to this graph.
    CUgraph capturingGraph(CUstream stream) const;
    void recordOutOfMemory(Pool pool, std::uint64_t bytes) const;
};

struct Watch {
    CUpti_CallbackId id = 0;
    bool perThreadStream = false;
    void (*handle)(const Call&) = nullptr;
};

std::span<const Watch> memoryCalls();
std::span<const Watch> workCalls();
std::span<const Watch> graphCalls();
std::span<const Watch> lifetimeCalls();

// The graph node that the driver has made during this thread's call, as a resource callback tells.
CUgraphNode& nodeOfThisCall();

// Given by <tidemark/cuda.hpp>, for the block that this thread is about to allocate.
std::string_view& nextLabel();

}  // namespace tidemark::client::cuda

// `handler` gets the call, and the struct that CUPTI declares for that function's parameters.
#define TIDEMARK_WATCH_(id, Parameters, perThreadStream, handler)                  \
    Watch {                                                                        \
        id, perThreadStream, [](const Call& call) {                                \
            (handler)(call, *static_cast<const Parameters*>(call.functionParams)); \
        }                                                                          \
    }
#define TIDEMARK_WATCH(name, handler) \
    TIDEMARK_WATCH_(CUPTI_DRIVER_TRACE_CBID_##name, name##_params, false, handler)
// Also its twin, ptsz or ptds, for programs built with a default stream for each thread.
#define TIDEMARK_WATCH_TWINS(name, twin, handler)                                              \
    TIDEMARK_WATCH_(CUPTI_DRIVER_TRACE_CBID_##name, name##_params, false, handler),            \
        TIDEMARK_WATCH_(CUPTI_DRIVER_TRACE_CBID_##name##_##twin, name##_##twin##_params, true, \
                        handler)

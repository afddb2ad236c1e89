// What the hook asks of the driver. None of it queues work, waits for the GPU or makes a context.
// It is called from the hook's own thread and from API callbacks, where the driver holds no lock:
// never from a resource callback, and never under a lock that such a callback takes.
#pragma once

#include <cuda.h>

#include <cstdint>
#include <optional>

#include "client/injected/library.hpp"

namespace tidemark::client::cuda {

struct Driver {
    Library library;
    TIDEMARK_REQUIRED(cuCtxPopCurrent_v2);
    TIDEMARK_REQUIRED(cuCtxPushCurrent_v2);
    TIDEMARK_REQUIRED(cuDeviceGetGraphMemAttribute);
    TIDEMARK_REQUIRED(cuDriverGetVersion);
    TIDEMARK_REQUIRED(cuGraphChildGraphNodeGetGraph);
    TIDEMARK_REQUIRED(cuGraphGetNodes);
    TIDEMARK_REQUIRED(cuGraphKernelNodeGetParams_v2);
    TIDEMARK_REQUIRED(cuGraphMemAllocNodeGetParams);
    TIDEMARK_REQUIRED(cuGraphMemFreeNodeGetParams);
    TIDEMARK_REQUIRED(cuGraphMemcpyNodeGetParams);
    TIDEMARK_REQUIRED(cuGraphMemsetNodeGetParams);
    TIDEMARK_REQUIRED(cuGraphNodeGetType);
    TIDEMARK_REQUIRED(cuMemGetAllocationGranularity);
    TIDEMARK_REQUIRED(cuMemGetInfo_v2);
    TIDEMARK_REQUIRED(cuMemPoolGetAttribute);
    TIDEMARK_REQUIRED(cuPointerGetAttributes);
    TIDEMARK_REQUIRED(cuStreamIsCapturing);
    TIDEMARK_REQUIRED(cuThreadExchangeStreamCaptureMode);
    TIDEMARK_OPTIONAL(cuFuncGetParamInfo);  // both since 12.4
    TIDEMARK_OPTIONAL(cuKernelGetParamInfo);
};

// The copy that has loaded the hook. Its handle is null if there is none.
const Driver& driver();

struct DeviceMemory {
    std::size_t free = 0;
    std::size_t total = 0;
};

std::optional<DeviceMemory> memoryOf(CUcontext context);
std::optional<std::uint64_t> reservedBy(CUmemoryPool pool);
std::optional<std::uint64_t> reservedForGraphs(int device);

struct PoolPointer {
    CUmemoryPool pool = nullptr;
    int device = -1;
    unsigned memoryType = 0;
    unsigned managed = 0;
};

// What the driver does not know stays as it is above.
PoolPointer describePointer(CUdeviceptr address);

}  // namespace tidemark::client::cuda

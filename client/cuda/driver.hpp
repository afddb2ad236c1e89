// What the hook asks of the driver. None of it queues work, waits for the GPU or makes a context.
// It is called on the Worker's thread and at exit, under a RelaxedCapture, and never in a callback.
#pragma once

#include <cuda.h>

#include <cstdint>
#include <optional>
#include <vector>

#include "client/injected/library.hpp"

namespace tidemark::client::cuda {

struct Driver {
    Library library;
    TIDEMARK_REQUIRED(cuCtxPopCurrent_v2);
    TIDEMARK_REQUIRED(cuCtxPushCurrent_v2);
    TIDEMARK_REQUIRED(cuDeviceGetDefaultMemPool);
    TIDEMARK_REQUIRED(cuDeviceGetGraphMemAttribute);
    TIDEMARK_REQUIRED(cuDriverGetVersion);
    TIDEMARK_REQUIRED(cuMemGetAllocationGranularity);
    TIDEMARK_REQUIRED(cuMemGetInfo_v2);
    TIDEMARK_REQUIRED(cuMemPoolGetAttribute);
    TIDEMARK_REQUIRED(cuThreadExchangeStreamCaptureMode);
    TIDEMARK_OPTIONAL(cuFuncGetParamInfo);  // both since 12.4
    TIDEMARK_OPTIONAL(cuKernelGetParamInfo);
};

// The copy that has loaded the hook. Its handle is null if there is none.
const Driver& driver();

// Such as 13000 for CUDA 13.0. It needs no initialised driver, so it is asked as the hook is
// loaded.
int driverVersion();

// Without it, even a query of a pool or a flush of CUPTI could spoil a stream capture that is under
// way on any thread.
class RelaxedCapture {
public:
    RelaxedCapture() : swapped_(driver().cuThreadExchangeStreamCaptureMode(&mode_)) {}
    RelaxedCapture(const RelaxedCapture&) = delete;
    RelaxedCapture& operator=(const RelaxedCapture&) = delete;
    ~RelaxedCapture() {
        if (swapped_ == CUDA_SUCCESS) driver().cuThreadExchangeStreamCaptureMode(&mode_);
    }

private:
    CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
    CUresult swapped_;
};

struct DeviceMemory {
    std::size_t free = 0;
    std::size_t total = 0;
};

std::optional<DeviceMemory> memoryOf(CUcontext context);

struct Reserved {
    std::uint64_t now = 0;
    std::uint64_t highest = 0;
};

// With no handle, by the device's default pool.
std::optional<Reserved> reservedBy(CUmemoryPool pool, int device);
std::optional<Reserved> reservedForGraphs(int device);

std::optional<std::size_t> pageSizeOf(const CUmemAllocationProp& properties);

struct Parameter {
    std::size_t offset = 0;
    std::size_t size = 0;
};

// The function may also be a CUkernel, as in a launch. The context may be null.
std::vector<Parameter> parametersOf(CUfunction function, CUcontext context);

}  // namespace tidemark::client::cuda

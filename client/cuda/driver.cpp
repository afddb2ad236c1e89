#include "client/cuda/driver.hpp"

#include <array>

namespace tidemark::client::cuda {
namespace {

// Even a query of a pool would otherwise spoil a stream capture that is under way on any thread.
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

template <class Value>
std::optional<Value> ifFound(CUresult result, const Value& value) {
    return result == CUDA_SUCCESS ? std::optional(value) : std::nullopt;
}

}  // namespace

const Driver& driver() {
    static const Driver table{{dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD)}};
    return table;
}

std::optional<DeviceMemory> memoryOf(CUcontext context) {
    const RelaxedCapture relaxed;
    if (context == nullptr || driver().cuCtxPushCurrent(context) != CUDA_SUCCESS) return {};
    DeviceMemory memory;
    const CUresult result = driver().cuMemGetInfo(&memory.free, &memory.total);
    driver().cuCtxPopCurrent(&context);
    return ifFound(result, memory);
}

std::optional<std::uint64_t> reservedBy(CUmemoryPool pool) {
    const RelaxedCapture relaxed;
    std::uint64_t bytes = 0;
    return ifFound(
        driver().cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &bytes), bytes);
}

std::optional<std::uint64_t> reservedForGraphs(int device) {
    const RelaxedCapture relaxed;
    std::uint64_t bytes = 0;
    return ifFound(driver().cuDeviceGetGraphMemAttribute(
                       device, CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT, &bytes),
                   bytes);
}

PoolPointer describePointer(CUdeviceptr address) {
    const RelaxedCapture relaxed;
    PoolPointer found;
    std::array asked{CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                     CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED};
    std::array<void*, 4> answers{&found.pool, &found.device, &found.memoryType, &found.managed};
    driver().cuPointerGetAttributes(asked.size(), asked.data(), answers.data(), address);
    return found;
}

}  // namespace tidemark::client::cuda

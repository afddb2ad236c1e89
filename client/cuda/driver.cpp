#include "client/cuda/driver.hpp"

namespace tidemark::client::cuda {
namespace {

class CurrentContext {
public:
    explicit CurrentContext(CUcontext context)
        : isSet_(context != nullptr && driver().cuCtxPushCurrent(context) == CUDA_SUCCESS) {}
    CurrentContext(const CurrentContext&) = delete;
    CurrentContext& operator=(const CurrentContext&) = delete;
    ~CurrentContext() {
        CUcontext popped = nullptr;
        if (isSet_) driver().cuCtxPopCurrent(&popped);
    }

    bool isSet() const { return isSet_; }

private:
    bool isSet_;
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

int driverVersion() {
    int version = 0;
    driver().cuDriverGetVersion(&version);
    return version;
}

std::optional<DeviceMemory> memoryOf(CUcontext context) {
    const CurrentContext current(context);
    if (!current.isSet()) return {};
    DeviceMemory memory;
    return ifFound(driver().cuMemGetInfo(&memory.free, &memory.total), memory);
}

std::optional<Reserved> reservedBy(CUmemoryPool pool, int device) {
    if (pool == nullptr && driver().cuDeviceGetDefaultMemPool(&pool, device) != CUDA_SUCCESS)
        return {};
    const auto ask = driver().cuMemPoolGetAttribute;
    Reserved bytes;
    ask(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH, &bytes.highest);
    return ifFound(ask(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &bytes.now), bytes);
}

std::optional<Reserved> reservedForGraphs(int device) {
    const auto ask = driver().cuDeviceGetGraphMemAttribute;
    Reserved bytes;
    ask(device, CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH, &bytes.highest);
    return ifFound(ask(device, CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT, &bytes.now), bytes);
}

std::optional<std::size_t> pageSizeOf(const CUmemAllocationProp& properties) {
    std::size_t bytes = 0;
    return ifFound(driver().cuMemGetAllocationGranularity(&bytes, &properties,
                                                          CU_MEM_ALLOC_GRANULARITY_MINIMUM),
                   bytes);
}

std::vector<Parameter> parametersOf(CUfunction function, CUcontext context) {
    const CurrentContext current(context);
    std::vector<Parameter> all;
    // The driver gives no count: it fails at the first index past the end.
    const auto askWith = [&](auto ask, auto handle) {
        for (Parameter next; ask(handle, all.size(), &next.offset, &next.size) == CUDA_SUCCESS;)
            all.push_back(next);
    };
    askWith(driver().cuFuncGetParamInfo, function);
    if (all.empty()) askWith(driver().cuKernelGetParamInfo, reinterpret_cast<CUkernel>(function));
    return all;
}

}  // namespace tidemark::client::cuda

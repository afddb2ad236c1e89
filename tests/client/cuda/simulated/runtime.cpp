// As much of the CUDA runtime as the tests use, on the simulated driver. It is for one thread, and
// each of its kernels takes a pointer and the nanoseconds to run for.
#include <cuda_runtime_api.h>
#include <dlfcn.h>

#include <chrono>
#include <thread>
#include <utility>

#include "machine.hpp"

using namespace simulated;

struct CUevent_st {  // NOLINT(readability-identifier-naming)
    unsigned long long context = 0;
    std::int64_t time = 0;
};

namespace {

struct Runtime {
    int device = 0;
    cudaError_t lastError = cudaSuccess;
    CUdeviceptr nextAddress = 0x7000'0000'0000;
    std::map<CUdeviceptr, std::pair<int, std::uint64_t>> onDevice;
    std::deque<CUstream_st> streams;
    std::deque<CUgraph_st> graphs;
    struct Arguments {
        void* pointer;
        std::int64_t nanoseconds;
        std::array<void*, 2> list{&pointer, &nanoseconds};
    };
    std::deque<Arguments> captured;
    CUfunc_st function{"", {{0, 8}, {8, 8}}, true};
};

Runtime& runtime() {
    static auto* const only = new Runtime;
    enter();
    return *only;
}

Runtime& withContext() {
    useDevice(runtime().device);
    return runtime();
}

cudaError_t resultOf(CUresult result) {
    if (result != CUDA_SUCCESS) runtime().lastError = static_cast<cudaError_t>(result);
    return static_cast<cudaError_t>(result);
}

std::atomic<std::uint64_t>& used() { return machine().usedBytes.at(runtime().device); }
CUstream orDefault(CUstream stream) { return stream != nullptr ? stream : &machine().legacyStream; }
CUdeviceptr* asDevice(void** address) { return reinterpret_cast<CUdeviceptr*>(address); }
CUdeviceptr asDevice(void* block) { return reinterpret_cast<CUdeviceptr>(block); }

CUresult place(void** address, std::uint64_t size) {
    *asDevice(address) = std::exchange(runtime().nextAddress, runtime().nextAddress + size);
    return CUDA_SUCCESS;
}

CUresult takeFromDevice(void** address, std::uint64_t size) {
    if (size > kDeviceBytes - used()) return CUDA_ERROR_OUT_OF_MEMORY;
    used() += size;
    runtime().onDevice[runtime().nextAddress] = {runtime().device, size};
    return place(address, size);
}

void reserve(std::atomic<std::uint64_t>& reserved, std::uint64_t bytes) {
    used() += bytes - reserved.exchange(bytes);
}

CUevent_st& checked(cudaEvent_t event) {
    if (!currentContext()->alive || event->context != currentContext()->id)
        punish("an event of a context that is gone");
    return *event;
}

void waitUntil(std::int64_t time) {
    if (std::getenv("SIMULATED_NO_WAITING") != nullptr) punish("a wait for the GPU");
    std::this_thread::sleep_for(std::chrono::nanoseconds(time - gpuNow()));
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
const char* cudaGetErrorName(cudaError_t /*error*/) { return "a simulated error"; }
cudaError_t cudaPeekAtLastError() { return runtime().lastError; }
cudaError_t cudaGetLastError() { return std::exchange(runtime().lastError, cudaSuccess); }

cudaError_t cudaGetDevice(int* device) {
    startDriver();
    *device = runtime().device;
    return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
    useDevice(runtime().device = device);
    return cudaSuccess;
}

cudaError_t cudaDeviceReset() {
    const int device = runtime().device;
    return resultOf(
        DRIVER_DOES([&] { return destroyContext(device); }, cuDevicePrimaryCtxReset_v2, device));
}

cudaError_t cudaDeviceSynchronize() {
    waitUntil(machine().legacyStream.busyUntil);
    for (const CUstream_st& stream : withContext().streams) waitUntil(stream.busyUntil);
    return cudaSuccess;
}

cudaError_t cudaMemGetInfo(std::size_t* unused, std::size_t* total) {
    withContext();
    return resultOf(cuMemGetInfo(unused, total));
}

cudaError_t cudaMalloc(void** address, std::size_t size) {
    withContext();
    return resultOf(DRIVER_DOES([&] { return takeFromDevice(address, size); }, cuMemAlloc_v2,
                                asDevice(address), size));
}

cudaError_t cudaMallocPitch(void** address, std::size_t* pitch, std::size_t width,
                            std::size_t height) {
    *pitch = (width + 511) / 512 * 512;
    return resultOf(DRIVER_DOES([&] { return takeFromDevice(address, *pitch * height); },
                                cuMemAllocPitch_v2, asDevice(address), pitch, width, height, 4));
}

cudaError_t cudaMallocManaged(void** address, std::size_t size, unsigned flags) {
    return resultOf(DRIVER_DOES([&] { return place(address, size); }, cuMemAllocManaged,
                                asDevice(address), size, flags));
}

cudaError_t cudaMallocHost(void** address, std::size_t size) {
    withContext();
    return resultOf(
        DRIVER_DOES([&] { return pin(address, size); }, cuMemHostAlloc, address, size, 0));
}

cudaError_t cudaFreeHost(void* block) {
    return resultOf(DRIVER_DOES([&] { return unpin(block); }, cuMemFreeHost, block));
}

cudaError_t cudaFree(void* block) {
    const auto body = [&] {
        if (const auto found = runtime().onDevice.extract(asDevice(block)))
            machine().usedBytes.at(found.mapped().first) -= found.mapped().second;
        return CUDA_SUCCESS;
    };
    withContext();
    return resultOf(DRIVER_DOES(body, cuMemFree_v2, asDevice(block)));
}

cudaError_t cudaMallocAsync(void** address, std::size_t size, cudaStream_t stream) {
    const auto body = [&] {
        place(address, size);
        if (CUgraph graph = stream->capturing) {
            addNode(graph, {.type = CU_GRAPH_NODE_TYPE_MEM_ALLOC, .bytes = size});
            return CUDA_SUCCESS;
        }
        CUmemPoolHandle_st& pool = machine().defaultPools.at(runtime().device);
        reserve(pool.reserved, pool.reserved + size);
        return CUDA_SUCCESS;
    };
    return resultOf(DRIVER_DOES(body, cuMemAllocAsync, asDevice(address), size, stream));
}

cudaError_t cudaFreeAsync(void* block, cudaStream_t stream) {
    const auto body = [&] {
        if (CUgraph graph = orDefault(stream)->capturing)
            addNode(graph, {.type = CU_GRAPH_NODE_TYPE_MEM_FREE});
        return CUDA_SUCCESS;
    };
    return resultOf(DRIVER_DOES(body, cuMemFreeAsync, asDevice(block), stream));
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* block) {
    const auto found = runtime().onDevice.find(reinterpret_cast<CUdeviceptr>(block));
    if (found != runtime().onDevice.end())
        *attributes = {cudaMemoryTypeDevice, found->second.first};
    return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
    std::deque<CUstream_st>& streams = withContext().streams;
    *stream = &streams.emplace_back(CUstream_st{static_cast<std::uint32_t>(13 + streams.size())});
    addStream(*stream);
    return cudaSuccess;
}

cudaError_t cudaStreamGetId(cudaStream_t stream, unsigned long long* id) {
    *id = orDefault(stream)->id;
    return cudaSuccess;
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
    withContext();
    *status = orDefault(stream)->capturing != nullptr ? cudaStreamCaptureStatusActive
                                                      : cudaStreamCaptureStatusNone;
    return cudaSuccess;
}

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
    auto same = static_cast<CUstreamCaptureMode>(*mode);
    cuThreadExchangeStreamCaptureMode(&same);
    *mode = static_cast<cudaStreamCaptureMode>(same);
    return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode /*mode*/) {
    stream->capturing = &runtime().graphs.emplace_back();
    ++machine().captures;
    return resultOf(DRIVER(cuStreamBeginCapture_v2, stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
    *graph = std::exchange(stream->capturing, nullptr);
    --machine().captures;
    return resultOf(DRIVER(cuStreamEndCapture, stream, graph));
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph,
                                 unsigned long long flags) {
    *executable = reinterpret_cast<cudaGraphExec_t>(graph);
    return resultOf(DRIVER(cuGraphInstantiateWithFlags, executable, graph, flags));
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
    const auto body = [&] {
        for (const CUgraphNode_st& node : reinterpret_cast<CUgraph>(executable)->nodes)
            if (node.type == CU_GRAPH_NODE_TYPE_MEM_ALLOC)
                reserve(machine().graphBytes.at(runtime().device), node.bytes);
            else if (node.type == CU_GRAPH_NODE_TYPE_KERNEL)
                runKernel(stream, node.kernel.func->name,
                          *static_cast<std::int64_t*>(node.kernel.kernelParams[1]), 1);
        return CUDA_SUCCESS;
    };
    return resultOf(DRIVER_DOES(body, cuGraphLaunch, executable, stream));
}

cudaError_t cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                             std::size_t /*shared*/, cudaStream_t stream) {
    Dl_info symbol{};
    dladdr(kernel, &symbol);
    CUfunction function = &withContext().function;
    function->name = symbol.dli_sname;
    const auto body = [&] {
        if (grid.x == 0) return CUDA_ERROR_INVALID_VALUE;
        const std::int64_t nanoseconds = *static_cast<std::int64_t*>(arguments[1]);
        if (CUgraph graph = orDefault(stream)->capturing) {
            auto& kept = runtime().captured.emplace_back();
            kept.pointer = *static_cast<void**>(*arguments);
            kept.nanoseconds = nanoseconds;
            addNode(graph, {CU_GRAPH_NODE_TYPE_KERNEL,
                            {.func = function, .kernelParams = kept.list.data()}});
        } else {
            runKernel(orDefault(stream), function->name, nanoseconds);
        }
        return CUDA_SUCCESS;
    };
    return resultOf(DRIVER_DOES(body, cuLaunchKernel, function, grid.x, grid.y, grid.z, block.x,
                                block.y, block.z, 0, stream, arguments, nullptr));
}

cudaError_t cudaEventCreate(cudaEvent_t* event) {
    withContext();
    *event = new CUevent_st{currentContext()->id};
    return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
    delete &checked(event);
    return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
    if (orDefault(stream)->capturing != nullptr) punish("an event in a capture");
    checked(event).time = std::max(gpuNow(), orDefault(stream)->busyUntil);
    return cudaSuccess;
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
    requireNoCapture("a query of an event during a capture");
    return resultOf(checked(event).time <= gpuNow() ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY);
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
    if (cudaEventQuery(start) != cudaSuccess || cudaEventQuery(end) != cudaSuccess)
        return cudaErrorNotReady;
    *milliseconds = static_cast<float>(end->time - start->time) / 1e6F;
    return cudaSuccess;
}

// The driver's calls for virtual memory, which programs make themselves.

CUresult cuMemAddressReserve(CUdeviceptr* address, std::size_t size, std::size_t /*alignment*/,
                             CUdeviceptr /*wanted*/, unsigned long long /*flags*/) {
    return place(reinterpret_cast<void**>(address), size);
}

CUresult cuMemCreate(CUmemGenericAllocationHandle* handle, std::size_t size,
                     const CUmemAllocationProp* properties, unsigned long long flags) {
    return DRIVER_DOES([&] { return takeFromDevice(reinterpret_cast<void**>(handle), size); },
                       cuMemCreate, handle, size, properties, flags);
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
    used() -= runtime().onDevice.at(handle).second;
    return DRIVER(cuMemRelease, handle);
}

CUresult cuMemMap(CUdeviceptr address, std::size_t size, std::size_t offset,
                  CUmemGenericAllocationHandle handle, unsigned long long flags) {
    return DRIVER(cuMemMap, address, size, offset, handle, flags);
}

CUresult cuMemUnmap(CUdeviceptr address, std::size_t size) {
    return DRIVER(cuMemUnmap, address, size);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)

// A plain CUDA program that prints, one JSON object on each line, what it did and what CUDA itself
// says of that. It also builds as C++, against the simulated machine.
#include <cuda.h>
#include <cuda_runtime.h>
#include <dlfcn.h>
#include <nvtx3/nvToolsExt.h>

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <thread>

#ifdef __CUDACC__
__device__ std::int64_t nanosecondsNow() {
    std::int64_t now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

__global__ void spin(char* data, std::int64_t nanoseconds) {
    for (const std::int64_t start = nanosecondsNow(); nanosecondsNow() - start < nanoseconds;) {
    }
    *data = 1;
}

// Long enough for Tidemark's thread to take a snapshot and flush CUPTI.
void awaitRound() { std::this_thread::sleep_for(std::chrono::milliseconds(700)); }
#else
#include "machine.hpp"

using simulated::awaitRound;

[[gnu::visibility("default")]] void spin(char* /*data*/, std::int64_t /*nanoseconds*/) {}
#endif

namespace {

constexpr std::size_t kBytes = std::size_t{512} << 20;

void check(int result, const char* call) {
    if (result == 0) return;
    std::fprintf(stderr, "%s gave error %d\n", call, result);
    std::exit(1);
}

#define CHECK(call) check(call, #call)
// The driver is opened by the runtime, and not linked, so that this starts where there is none.
#define FROM_DRIVER(name) \
    reinterpret_cast<decltype(&(name))>(dlsym(dlopen("libcuda.so.1", RTLD_LAZY), #name))

std::size_t freeBytes() {
    std::size_t unused = 0;
    std::size_t total = 0;
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaMemGetInfo(&unused, &total));
    return unused;
}

cudaStream_t newStream() {
    cudaStream_t stream = nullptr;
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return stream;
}

void launchSpin(cudaStream_t stream, void* data, std::int64_t nanoseconds) {
    void* arguments[] = {&data, &nanoseconds};
    CHECK(cudaLaunchKernel(reinterpret_cast<const void*>(spin), 1, 1, arguments, 0, stream));
}

template <class Work>
cudaGraphExec_t captured(cudaStream_t stream, Work work) {
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t executable = nullptr;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    work();
    awaitRound();
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&executable, graph, 0));
    return executable;
}

// `allocate` sets the block and returns its size. The block is held for a snapshot, then marked.
template <class Allocate, class Free>
void tryKind(const char* kind, const char* pool, Allocate allocate, Free release) {
    void* block = nullptr;
    const std::size_t before = freeBytes();
    const std::size_t size = allocate(&block);
    const std::size_t after = freeBytes();
    awaitRound();
    nvtxMarkA(kind);
    std::printf(R"({"kind":"%s","pool":"%s","address":%zu,"size":%zu,"before":%zu,"after":%zu})"
                "\n",
                kind, pool, reinterpret_cast<std::size_t>(block), size, before, after);
    CHECK(release(block));
}

std::size_t mapVirtual(void** block, CUmemGenericAllocationHandle& handle) {
    CUmemAllocationProp properties{};
    properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    CUdeviceptr address = 0;
    CHECK(FROM_DRIVER(cuMemAddressReserve)(&address, kBytes, 0, 0, 0));
    CHECK(FROM_DRIVER(cuMemCreate)(&handle, kBytes, &properties, 0));
    CHECK(FROM_DRIVER(cuMemMap)(address, kBytes, 0, handle, 0));
    *block = reinterpret_cast<void*>(address);
    return kBytes;
}

void allocations() {
    cudaStream_t stream = newStream();
    const auto sized = [](int result) { return CHECK(result), kBytes; };
    tryKind(
        "device", "cuda:0", [&](void** block) { return sized(cudaMalloc(block, kBytes)); },
        cudaFree);
    const auto pitched = [](void** block) {
        constexpr std::size_t kRows = 4096;
        std::size_t pitch = 0;
        CHECK(cudaMallocPitch(block, &pitch, kBytes / kRows - 100, kRows));
        return pitch * kRows;
    };
    tryKind("pitched", "cuda:0", pitched, cudaFree);
    const auto managed = [&](void** block) { return sized(cudaMallocManaged(block, kBytes)); };
    tryKind("managed", "cuda:0:managed", managed, cudaFree);
    const auto pinned = [&](void** block) { return sized(cudaMallocHost(block, kBytes)); };
    tryKind("pinned", "cuda:pinned", pinned, cudaFreeHost);

    CUmemGenericAllocationHandle handle = 0;
    const auto unmap = [&](void* block) {
        CHECK(FROM_DRIVER(cuMemUnmap)(reinterpret_cast<CUdeviceptr>(block), kBytes));
        return FROM_DRIVER(cuMemRelease)(handle);
    };
    tryKind(
        "virtual", "cuda:0", [&](void** block) { return mapVirtual(block, handle); }, unmap);

    const auto inStream = [&](void** block) {
        return sized(cudaMallocAsync(block, kBytes, stream));
    };
    const auto freeInStream = [&](void* block) { return cudaFreeAsync(block, stream); };
    tryKind("stream-ordered", "cuda:0:async", inStream, freeInStream);
    const auto inGraph = [&](void** block) {
        return sized(cudaGraphLaunch(captured(stream, [&] { inStream(block); }), stream));
    };
    tryKind("graph", "cuda:0:graph", inGraph, freeInStream);

    void* left = nullptr;
    CHECK(cudaMalloc(&left, kBytes + 1024));
    CHECK(cudaDeviceReset());
    CHECK(cudaMalloc(&left, kBytes + 2048));
    std::printf("{\"reset\":%zu,\"leaked\":%zu}\n", kBytes + 1024, kBytes + 2048);
}

// The stream is kept busy first, so that no time on the host falls between the events.
template <class Work>
void timeKernels(const char* name, cudaStream_t stream, void* data, int count, Work work) {
    cudaEvent_t start = nullptr;
    cudaEvent_t end = nullptr;
    CHECK(cudaEventCreate(&start));
    CHECK(cudaEventCreate(&end));
    launchSpin(stream, data, 200'000'000);
    nvtxRangePushA(name);
    CHECK(cudaEventRecord(start, stream));
    work();
    CHECK(cudaEventRecord(end, stream));
    CHECK(cudaDeviceSynchronize());
    nvtxRangePop();
    float milliseconds = 0;
    unsigned long long id = 0;
    CHECK(cudaEventElapsedTime(&milliseconds, start, end));
    CHECK(cudaStreamGetId(stream, &id));
    std::printf("{\"name\":\"%s\",\"count\":%d,\"stream\":%llu,\"ns\":%.0f,\"data\":%zu}\n", name,
                count, id, milliseconds * 1e6, reinterpret_cast<std::size_t>(data));
}

void kernels() {
    void* data = nullptr;
    CHECK(cudaMalloc(&data, 1 << 20));
    cudaStream_t first = newStream();
    cudaStream_t second = newStream();
    const auto spinOften = [&](cudaStream_t stream, int count) {
        for (int kernel = 0; kernel < count; ++kernel) launchSpin(stream, data, 5'000'000);
    };
    timeKernels("first stream", first, data, 20, [&] { spinOften(first, 20); });
    timeKernels("second stream", second, data, 30, [&] { spinOften(second, 30); });
    cudaGraphExec_t graph = captured(first, [&] { spinOften(first, 4); });
    timeKernels("graph", first, data, 24, [&] {
        for (int launch = 0; launch < 6; ++launch) CHECK(cudaGraphLaunch(graph, first));
    });
}

void outOfMemory() {
    std::size_t unused = 0;
    std::size_t total = 0;
    void* block = nullptr;
    CHECK(cudaMalloc(&block, kBytes));
    CHECK(cudaMemGetInfo(&unused, &total));
    const int result = cudaMalloc(&block, total + kBytes);
    std::printf("{\"result\":%d,\"size\":%zu,\"held\":%zu,\"free\":%zu,\"total\":%zu}\n", result,
                total + kBytes, kBytes, unused, total);
}

}  // namespace

int main(int argc, char** argv) {
    if (const cudaError_t result = cudaSetDevice(0); result != cudaSuccess) {
        std::printf("%s\n", cudaGetErrorName(result));
        // With no driver at all, the runtime gives the same error as with an old one.
        const bool noDevice = result == cudaErrorNoDevice || result == cudaErrorStubLibrary ||
                              dlopen("libcuda.so.1", RTLD_LAZY) == nullptr;
        return noDevice ? 77 : 1;
    }
    const std::string_view task = argc > 1 ? argv[1] : "";
    if (task == "allocations") allocations();
    if (task == "kernels") kernels();
    if (task == "out-of-memory") outOfMemory();
}

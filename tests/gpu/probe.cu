// A plain CUDA program that prints, one JSON object on each line, what it did and what CUDA itself
// says of that. It also builds as C++, against the simulated machine.
#include <cuda.h>
#include <cuda_runtime.h>
#include <dlfcn.h>
#include <nvtx3/nvToolsExt.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <string>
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

// There are no rounds to wait for where the checks are shown to fail with recording off.
void awaitRound() {
    const char* const path = std::getenv("CUDA_INJECTION64_PATH");
    void* const hook = path != nullptr ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
    const auto records = reinterpret_cast<bool (*)()>(dlsym(hook, "tidemark_cuda_records_work"));
    if (records != nullptr && records()) simulated::awaitRound();
}

[[gnu::visibility("default")]] void spin(char* /*data*/, std::int64_t /*nanoseconds*/) {}
#endif

namespace {

constexpr std::size_t kMegabyte = 1 << 20;
constexpr std::size_t kBytes = 512 * kMegabyte;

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

// Holds three blocks of host memory at once, from cudaMallocHost or else from malloc.
void holdHostBlocks(bool pinned, std::size_t firstMegabytes) {
    const std::array<std::size_t, 3> megabytes{firstMegabytes, 192, 48};
    std::array<void*, 3> blocks{};
    std::size_t held = 0;
    for (std::size_t index = 0; index < blocks.size(); ++index) {
        const std::size_t size = megabytes[index] * kMegabyte;
        if (pinned) CHECK(cudaMallocHost(&blocks[index], size));
        if (!pinned) blocks[index] = std::malloc(size);
        std::memset(blocks[index], 1, size);
        held += size;
    }
    awaitRound();
    for (void* block : blocks) pinned ? CHECK(cudaFreeHost(block)) : std::free(block);
    std::printf("{\"held\":%zu}\n", held);
}

[[gnu::noinline]] void plantLeaks() {
    constexpr int kBlocks = 100;
    constexpr std::size_t kBlockBytes = 1000;
    void* lost = nullptr;
    // The compiler would remove a block whose address goes nowhere.
    void* volatile& kept = lost;
    for (int block = 0; block < kBlocks; ++block) kept = std::malloc(kBlockBytes);
    CHECK(cudaMallocHost(&lost, 3 * kMegabyte));
    CHECK(cudaMalloc(&lost, 5 * kMegabyte));
    kept = nullptr;
    std::printf("{\"blocks\":%d,\"malloc\":%zu,\"cuda:pinned\":%zu,\"cuda:0\":%zu}\n", kBlocks,
                kBlocks * kBlockBytes, 3 * kMegabyte, 5 * kMegabyte);
}

// Frees its own blocks. Like most programs, it leaves its context, stream and graph to the driver.
void ordinaryWork(bool leak) {
    void* data = nullptr;
    void* staging = nullptr;
    cudaStream_t stream = newStream();
    CHECK(cudaMalloc(&data, kMegabyte));
    CHECK(cudaMallocHost(&staging, kMegabyte));
    for (int kernel = 0; kernel < 1000; ++kernel) launchSpin(stream, data, 0);
    CHECK(cudaGraphLaunch(captured(stream, [&] { launchSpin(stream, data, 0); }), stream));
    if (leak) plantLeaks();
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaFreeHost(staging));
    CHECK(cudaFree(data));
    std::puts(R"({"kernels":1001})");
}

// By the kernel's count. Pages of files are left out, since they come and go with the page cache.
std::size_t residentBytesOf(pid_t process) {
    std::ifstream status("/proc/" + std::to_string(process) + "/status");
    long kilobytes = 0;
    for (std::string line; std::getline(status, line);) {
        if (line.rfind("VmRSS:", 0) == 0) kilobytes += std::atol(line.c_str() + 6);
        if (line.rfind("RssFile:", 0) == 0) kilobytes -= std::atol(line.c_str() + 8);
    }
    return static_cast<std::size_t>(kilobytes) * 1024;
}

// After each tenth, it prints its own memory and that of its parent, which is tidemark.
void manyKernels(std::size_t count) {
    void* data = nullptr;
    cudaStream_t stream = newStream();
    CHECK(cudaMalloc(&data, kMegabyte));
    std::size_t launched = 0;
    for (std::size_t tenth = 1; tenth <= 10; ++tenth) {
        for (; launched < count * tenth / 10; ++launched) launchSpin(stream, data, 0);
        std::printf("{\"kernels\":%zu,\"app\":%zu,\"tidemark\":%zu}\n", launched,
                    residentBytesOf(getpid()), residentBytesOf(getppid()));
    }
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaFree(data));
}

// A graph that allocates, uses and frees one block after another. The sizes follow no order, and
// the driver may give each block the address of the last.
void graphOfBlocks() {
    constexpr int kLaunches = 3;
    cudaStream_t stream = newStream();
    cudaGraphExec_t graph = captured(stream, [&] {
        for (const std::size_t megabytes : {6, 2, 16, 4, 12, 8, 14, 10}) {
            void* block = nullptr;
            CHECK(cudaMallocAsync(&block, megabytes * kMegabyte, stream));
            launchSpin(stream, block, 0);
            CHECK(cudaFreeAsync(block, stream));
            std::printf("{\"size\":%zu}\n", megabytes * kMegabyte);
        }
    });
    for (int launch = 0; launch < kLaunches; ++launch) CHECK(cudaGraphLaunch(graph, stream));
    CHECK(cudaDeviceSynchronize());
    std::printf("{\"launches\":%d}\n", kLaunches);
}

}  // namespace

int main(int argc, char** argv) {
    // What it has printed shows how far it came before a hang.
    std::setvbuf(stdout, nullptr, _IOLBF, 0);
    if (const cudaError_t result = cudaSetDevice(0); result != cudaSuccess) {
        std::printf("%s\n", cudaGetErrorName(result));
        // With no driver at all, the runtime gives the same error as with an old one.
        const bool noDevice = result == cudaErrorNoDevice || result == cudaErrorStubLibrary ||
                              dlopen("libcuda.so.1", RTLD_LAZY) == nullptr;
        return noDevice ? 77 : 1;
    }
    const std::string_view task = argc > 1 ? argv[1] : "";
    const std::size_t number = argc > 2 ? std::strtoull(argv[2], nullptr, 10) : 0;
    if (task == "allocations") allocations();
    if (task == "kernels") kernels();
    if (task == "out-of-memory") outOfMemory();
    if (task == "pinned" || task == "unpinned") holdHostBlocks(task == "pinned", number);
    if (task == "tidy" || task == "leaky") ordinaryWork(task == "leaky");
    if (task == "many-kernels") manyKernels(number);
    if (task == "graph-of-blocks") graphOfBlocks();
}

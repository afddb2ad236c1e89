#include <cuda_runtime_api.h>
#include <sys/wait.h>
#include <unistd.h>

#include "scenarios.hpp"

using namespace simulated;

namespace {

// Where the driver puts the address that it gives.
CUdeviceptr* giving(int slot) {
    static thread_local CUdeviceptr address = 0;
    return &(address = at(slot));
}

void createPool(CUmemoryPool pool, CUmemLocation location) {
    const CUmemPoolProps properties{.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                    .location = location};
    DRIVER(cuMemPoolCreate, &pool, &properties);
}

void create(CUmemGenericAllocationHandle handle, std::size_t size,
            CUmemLocationType place = CU_MEM_LOCATION_TYPE_DEVICE) {
    const CUmemAllocationProp properties{.location = {place, 1}};
    DRIVER(cuMemCreate, &handle, size, &properties);
}

}  // namespace

// Slot N holds N MiB. With `number` set, all is freed again.
SCENARIO(everyKind) {
    static CUmemPoolHandle_st hostPool;
    static CUmemPoolHandle_st managedPool;
    CUstream_st stream{21};
    useDevice(1);
    allocateAt(at(1), kMiB);
    CUstream_st ofDevice1{22};
    addStream(&ofDevice1);
    useDevice(0);
    std::size_t pitch = 1024;
    CUdeviceptr address = at(2);
    DRIVER(cuMemAllocPitch_v2, &address, &pitch, 1000, 2048, 4);
    DRIVER(cuMemAllocManaged, &(address = at(3)), 3 * kMiB);
    void* onHost = asPointer(at(4));
    DRIVER(cuMemAllocHost_v2, &onHost, 4 * kMiB);
    DRIVER(cuMemHostAlloc, &(onHost = asPointer(at(5))), 5 * kMiB);
    DRIVER(cuMemHostRegister, asPointer(at(6)), 6 * kMiB);
    DRIVER(cuMemHostRegister_v2, asPointer(at(7)), 7 * kMiB);
    DRIVER(cuMemAllocAsync, giving(8), 8 * kMiB, &ofDevice1);
    CUmemoryPool pool = nullptr;
    cuDeviceGetDefaultMemPool(&pool, 1);
    DRIVER(cuMemAllocFromPoolAsync, giving(9), 9 * kMiB, pool, nullptr);
    createPool(&hostPool, {CU_MEM_LOCATION_TYPE_HOST_NUMA});
    DRIVER(cuMemAllocFromPoolAsync, giving(10), 10 * kMiB, &hostPool, &stream);
    CUmemLocation anywhere{CU_MEM_LOCATION_TYPE_NONE};
    DRIVER(cuMemGetDefaultMemPool, &(pool = &managedPool), &anywhere,
           CU_MEM_ALLOCATION_TYPE_MANAGED);
    DRIVER(cuMemAllocFromPoolAsync_ptsz, giving(11), 11 * kMiB, &managedPool);
    create(120, 12 * kMiB);
    DRIVER(cuMemMap, at(12), 12 * kMiB, 0, 120);
    create(130, 13 * kMiB, CU_MEM_LOCATION_TYPE_HOST_NUMA);
    DRIVER(cuMemMap, at(13), 13 * kMiB, 0, 130);
    DRIVER(cuMemAllocAsync, &(address = 0), 0, &stream);
    if (number == 0) return;
    for (const int slot : {1, 2, 3, 11}) DRIVER(cuMemFree_v2, at(slot));
    for (const int slot : {4, 5}) DRIVER(cuMemFreeHost, asPointer(at(slot)));
    for (const int slot : {6, 7}) DRIVER(cuMemHostUnregister, asPointer(at(slot)));
    for (const int slot : {8, 10}) DRIVER(cuMemFreeAsync, at(slot), &stream);
    DRIVER(cuMemFreeAsync_ptsz, at(9), nullptr);
    for (const int slot : {12, 13}) DRIVER(cuMemUnmap, at(slot), slot * kMiB);
    for (const unsigned handle : {120, 130}) DRIVER(cuMemRelease, handle);
    DRIVER(cuMemFree_v2, 0);
}

SCENARIO(failingFrees) {
    useDevice(0);
    allocateAt(at(1));
    allocateAt(at(2));
    DRIVER_GIVES(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, cuMemFree_v2, at(1));
    DRIVER(cuMemFree_v2, at(2));
    DRIVER_GIVES(CUDA_ERROR_INVALID_VALUE, cuMemFree_v2, at(2));
    DRIVER(cuMemFree_v2, at(3));  // such as a pointer that was imported from another process
}

// Each address is freed by one thread, and at once given to another.
SCENARIO(threadsShareAddresses) {
    useDevice(0);
    std::mutex mutex;
    std::vector<CUdeviceptr> unused{at(0), at(1), at(2), at(3)};
    std::vector<std::jthread> threads(4);
    for (std::jthread& thread : threads)
        thread = std::jthread([&] {
            useDevice(0);
            for (std::uint64_t round = 0; round < number; ++round) {
                CUdeviceptr address = 0;
                const auto take = [&] {
                    const std::scoped_lock lock(mutex);
                    address = unused.back();
                    unused.pop_back();
                    return CUDA_SUCCESS;
                };
                const auto giveBack = [&] {
                    std::unique_lock lock(mutex);
                    unused.push_back(address);
                    lock.unlock();
                    std::this_thread::yield();
                    return CUDA_SUCCESS;
                };
                DRIVER_DOES(take, cuMemAlloc_v2, &address, kMiB);
                DRIVER_DOES(giveBack, cuMemFree_v2, address);
            }
        });
}

SCENARIO(poolKeepsMemory) {
    CUmemPoolHandle_st& first = machine().defaultPools[0];
    static CUmemPoolHandle_st second{64 * kMiB};
    first.reserved = 32 * kMiB;
    useDevice(0);
    DRIVER(cuMemAllocAsync, giving(1), kMiB);
    awaitRound();
    createPool(&second, {CU_MEM_LOCATION_TYPE_DEVICE, 0});
    DRIVER(cuDeviceSetMemPool, 0, &second);
    DRIVER(cuMemAllocAsync, giving(2), 2 * kMiB);
    DRIVER(cuMemFreeAsync, at(2));
    awaitRound();
    second.reserved = 16 * kMiB;
    DRIVER(cuMemPoolTrimTo, &second, 16 * kMiB);
    awaitRound();
    const auto destroy = [] {
        second.alive = false;
        return CUDA_SUCCESS;
    };
    DRIVER_DOES(destroy, cuMemPoolDestroy, &second);
    // The pool grows and shrinks with no call to say so, while a capture is under way.
    ++machine().captures;
    first.mostReserved = 200 * kMiB;
    awaitRound();
    first.reserved = 8 * kMiB;
    machine().usedBytes[0] += 8 * kMiB;
    awaitRound();
    CUdeviceptr untouched = at(20);
    DRIVER(cuMemAllocManaged, &untouched, 1000 * kMiB);
}

// As PyTorch's expandable segments do it: all handles are made, then mapped side by side.
SCENARIO(expandableSegment) {
    constexpr std::uint64_t kPage = 20 * kMiB;
    useDevice(1);
    for (const unsigned page : {0, 1, 2}) create(100 + page, kPage);
    for (const unsigned page : {0, 1, 2})
        DRIVER(cuMemMap, at(1) + page * kPage, kPage, 0, 100 + page);
    TIDEMARK_POOL("tensors", TIDEMARK_POOL_DEVICE, 1, "cuda:1");
    TIDEMARK_ALLOC_IN("tensors", at(1) + kMiB, 30 * kMiB);
    DRIVER(cuMemUnmap, at(1) + 2 * kPage, kPage);
    DRIVER(cuMemRelease, 102);
}

SCENARIO(virtualLifetimes) {
    useDevice(1);
    // Mapped twice, released first, and outliving its first mapping.
    create(1, 2 * kMiB);
    for (const int slot : {1, 2}) DRIVER(cuMemMap, at(slot), 2 * kMiB, 0, 1);
    DRIVER(cuMemRelease, 1);
    DRIVER(cuMemUnmap, at(1), 2 * kMiB);
    // Retained once more than it is released.
    CUmemGenericAllocationHandle handle = 2;
    create(handle, 4 * kMiB);
    DRIVER(cuMemMap, at(3), 4 * kMiB, 0, handle);
    DRIVER(cuMemRetainAllocationHandle, &handle, asPointer(at(3) + 5));
    DRIVER(cuMemUnmap, at(3), 4 * kMiB);
    DRIVER(cuMemRelease, handle);
    // Two that one call unmaps, and one that was imported.
    for (const unsigned page : {0, 1}) {
        create(3 + page, 8 * kMiB);
        DRIVER(cuMemMap, at(4) + page * 8 * kMiB, 8 * kMiB, 0, 3 + page);
        DRIVER(cuMemRelease, 3 + page);
    }
    DRIVER(cuMemUnmap, at(4), 16 * kMiB);
    DRIVER(cuMemMap, at(5), 64 * kMiB, 0, 999);
}

SCENARIO(contextEnds) {
    useDevice(1);
    allocateAt(at(1));
    useDevice(0);
    allocateAt(at(2));
    void* onHost = asPointer(at(3));
    DRIVER(cuMemAllocHost_v2, &onHost, kMiB);
    DRIVER(cuMemAllocAsync, giving(4), kMiB);
    DRIVER(cuDevicePrimaryCtxRelease_v2, 1);  // not the last reference
    const auto end = [] { return destroyContext(0); };
    if (number == 0) DRIVER_DOES(end, cuDevicePrimaryCtxReset_v2, 0);
    if (number == 1) DRIVER_DOES(end, cuCtxDestroy_v2, currentContext());
    if (number == 2) DRIVER_DOES(end, cuDevicePrimaryCtxRelease_v2, 0);
    awaitRound();
    useDevice(0);
    allocateAt(at(2), 2 * kMiB);
}

SCENARIO(outOfMemory) {
    constexpr CUresult kFull = CUDA_ERROR_OUT_OF_MEMORY;
    useDevice(1);
    allocateAt(at(1), 1000 * kMiB);
    const CUmemAllocationProp properties{.location = {CU_MEM_LOCATION_TYPE_DEVICE, 1}};
    DRIVER_GIVES(kFull, cuMemAlloc_v2, nullptr, 20001 * kMiB);
    DRIVER_GIVES(kFull, cuMemAllocPitch_v2, nullptr, nullptr, kMiB, 20002, 4);
    DRIVER_GIVES(kFull, cuMemAllocAsync, nullptr, 20003 * kMiB);
    DRIVER_GIVES(kFull, cuMemCreate, nullptr, 20004 * kMiB, &properties);
    DRIVER_GIVES(kFull, cuMemHostAlloc, nullptr, 20005 * kMiB);
    useDevice(0);
    DRIVER_GIVES(kFull, cuMemCreate, nullptr, 20006 * kMiB, &properties);
    DRIVER_GIVES(CUDA_ERROR_INVALID_VALUE, cuMemAlloc_v2, nullptr, 0);
    DRIVER_GIVES(CUDA_ERROR_INVALID_VALUE, cuMemCreate, nullptr, 1, nullptr);
}

SCENARIO(snapshots) {
    startDriver();
    tell("queriesWithNoContext", machine().memoryQueries);
    useDevice(1);
    allocateAt(at(1), 100 * kMiB);
    awaitRound();
    allocateAt(at(2), 50 * kMiB);
}

SCENARIO(forks) {
    // The child ends after the hook's exit handler, and before a leak checker misses its threads.
    static const pid_t parent = getpid();
    std::atexit([] {
        if (getpid() != parent) _exit(0);
    });
    useDevice(0);
    allocateAt(at(1));
    const pid_t child = fork();
    if (child == 0) std::exit(0);
    int status = 0;
    waitpid(child, &status, 0);
    tell("childStatus", status);
    allocateAt(at(2));
}

// Holds pinned blocks of `number` KiB, 128 MiB and 4 MiB at once, and leaks only the last.
SCENARIO(pinnedBlocks) {
    std::array<void*, 3> blocks{};
    cudaMallocHost(&blocks[0], number * 1024);
    cudaMallocHost(&blocks[1], 128 * kMiB);
    cudaMallocHost(&blocks[2], 4 * kMiB);
    cudaFreeHost(blocks[0]);
    cudaFreeHost(blocks[1]);
}

SCENARIO(injectionPaths) {
    for (const char* const variable : {"CUDA_INJECTION64_PATH", "NVTX_INJECTION64_PATH"})
        std::puts(std::getenv(variable));
}

SCENARIO(cuptiFails) {
    useDevice(0);
    allocateAt(at(1));
    CUpti_StateData state{};
    state.notification.result = CUPTI_ERROR_OUT_OF_MEMORY;
    announce(CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR, &state);
}

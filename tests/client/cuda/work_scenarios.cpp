#include "scenarios.hpp"

using namespace simulated;

namespace {

CUfunc_st scale{"_Z5scaleIfEvPT_i", {{0, 8}, {8, 4}}};
CUstream_st compute{21};

template <class Record>
void addTransfer(Record record) {
    record.start = gpuNow();
    record.end = record.start + 2000;
    record.deviceId = 1;
    record.streamId = 22;
    record.correlationId = correlation();
    addRecord(&record, sizeof record);
}

void stopRecords() {
    const std::scoped_lock lock(machine().mutex);
    machine().subscribers.front().activities.clear();
}

}  // namespace

SCENARIO(oneKernel) {
    allocateSlots(1);
    launch(&scale, &compute, at(1), 4);
}

SCENARIO(everyRecord) {
    useDevice(1);
    TIDEMARK_ZONE("step");
    launch(&scale, &compute, at(1), 4);
    TIDEMARK_MARK("launched");
    DRIVER(cuMemcpyHtoD_v2);
    addTransfer(CUpti_ActivityMemcpy6{.kind = CUPTI_ACTIVITY_KIND_MEMCPY,
                                      .copyKind = CUPTI_ACTIVITY_MEMCPY_KIND_HTOD,
                                      .bytes = 100});
    DRIVER(cuMemcpyPeer);
    addTransfer(CUpti_ActivityMemcpyPtoP4{.kind = CUPTI_ACTIVITY_KIND_MEMCPY2,
                                          .copyKind = CUPTI_ACTIVITY_MEMCPY_KIND_PTOP,
                                          .bytes = 200});
    DRIVER(cuMemsetD8_v2);
    addTransfer(CUpti_ActivityMemset4{.kind = CUPTI_ACTIVITY_KIND_MEMSET, .bytes = 300});
    awaitRound();
    CUfunc_st plain{"f"};
    launch(&plain, &compute);
}

SCENARIO(losesRecords) {
    useDevice(0);
    const TIDEMARK_KERNEL_RECORD unfinished{.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL};
    addRecord(&unfinished, sizeof unfinished);
    TIDEMARK_KERNEL_RECORD onAnotherClock = unfinished;
    onAnotherClock.start = onAnotherClock.end = 1'000'000'000'000;
    addRecord(&onAnotherClock, sizeof onAnotherClock);
    machine().subscribers.front().droppedRecords = 5;
}

SCENARIO(anotherProfilerTakesRecords) {
    allocateSlots(1);
    launch(&scale, &compute, at(1), 4);
    for (int node = 0; node < 5; ++node) runKernel(&compute, "of a graph", 1000, 1);
    stopRecords();
    for (int kernel = 0; kernel < 3; ++kernel) launch(&scale, &compute, at(1), 4);
}

// Slots 1 to 7 are used, in that order; 8 is only near a pointer, or in a launch that fails.
SCENARIO(kernelArguments) {
    allocateSlots(8);
    launch(&scale, &compute, at(1) + 64, 4);
    struct View {
        std::uint64_t count = 3;
        std::uint64_t data = at(2);
        std::uint64_t pastTheEnd = at(8) + kMiB;
    };
    CUfunc_st withStruct{"withStruct", {{0, 4}, {8, sizeof(View)}}, true};
    launch(&withStruct, &compute, 1, View{});
    // A struct of floats that starts between two words.
    const std::array<std::uint32_t, 3> floats{0, static_cast<std::uint32_t>(at(3)), at(3) >> 32};
    CUfunc_st unaligned{"unaligned", {{0, 4}, {4, sizeof floats}}};
    launch(&unaligned, &compute, 1, floats);

    const auto run = [] { return runKernel(&compute, "other", 1000), CUDA_SUCCESS; };
    std::uint64_t pointer = at(4);
    std::size_t size = sizeof pointer;
    std::array<void*, 5> extra{CU_LAUNCH_PARAM_BUFFER_POINTER, &pointer,
                               CU_LAUNCH_PARAM_BUFFER_SIZE, &size, CU_LAUNCH_PARAM_END};
    DRIVER_DOES(run, cuLaunchKernel_ptsz, .f = &scale, .extra = extra.data());
    std::array<void*, 2> arguments{&(pointer = at(5)), &size};
    const CUlaunchConfig config{.hStream = &compute};
    DRIVER_DOES(run, cuLaunchKernelEx, &config, &scale, arguments.data());
    pointer = at(6);
    DRIVER_DOES(run, cuLaunchCooperativeKernel, .f = &scale, .kernelParams = arguments.data());
    pointer = at(8);
    DRIVER_GIVES(CUDA_ERROR_INVALID_VALUE, cuLaunchKernel, .f = &scale,
                 .kernelParams = arguments.data());

    // The handle comes to mean a function with fewer parameters.
    DRIVER(cuLibraryUnload);
    withStruct.parameters = {{0, 8}};
    launch(&withStruct, &compute, at(7));
}

// Each call reads slot 1 or writes slot 2, or both.
SCENARIO(copies) {
    allocateSlots(2);
    CUdeviceptr from = at(1);
    CUdeviceptr to = at(2);
    std::size_t size = 8;
    const CUDA_MEMCPY2D flat{.srcMemoryType = CU_MEMORYTYPE_HOST,
                             .srcHost = asPointer(from),
                             .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                             .dstDevice = to};
    const CUDA_MEMCPY3D toArray{.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                                .srcDevice = from,
                                .dstMemoryType = CU_MEMORYTYPE_ARRAY,
                                .dstDevice = from};
    CUDA_MEMCPY3D_BATCH_OP batch{{CU_MEMCPY_OPERAND_TYPE_POINTER, {{from}}},
                                 {CU_MEMCPY_OPERAND_TYPE_POINTER, {{to}}}};
    DRIVER(cuMemcpy, to, from, size);
    DRIVER(cuMemcpyAsync_ptsz, to, from, size);
    DRIVER(cuMemcpyHtoD_v2_ptds, to, asPointer(from), size);
    DRIVER(cuMemcpyDtoHAsync_v2, asPointer(to), from, size, &compute);
    DRIVER(cuMemcpyDtoD_v2, to, from, size);
    DRIVER(cuMemcpyPeerAsync, to, nullptr, from, nullptr, size);
    DRIVER(cuMemcpy2DAsync_v2, &flat);
    DRIVER(cuMemcpyBatchAsync_v2, &to, &from, &size, 1);
    DRIVER(cuMemcpy3DBatchAsync_v2, 1, &batch);
    DRIVER(cuMemcpy3D_v2, &toArray);
    DRIVER(cuMemsetD8_v2, to);
    DRIVER(cuMemsetD2D32Async_ptsz, to);
    DRIVER_GIVES(CUDA_ERROR_INVALID_VALUE, cuMemcpy2D_v2, nullptr);
}

// Each of `number` kernels is launched before a round of the hook's thread on slot 1, and after it
// on slot 2.
SCENARIO(launchesTwice) {
    allocateSlots(2);
    std::vector<CUfunc_st> kernels(number, scale);
    for (CUfunc_st& kernel : kernels) launch(&kernel, &compute, at(1), 4);
    awaitRound();
    for (CUfunc_st& kernel : kernels) launch(&kernel, &compute, at(2), 4);
    DRIVER_GIVES(CUDA_ERROR_OUT_OF_MEMORY, cuMemAlloc_v2, nullptr, 20000 * kMiB);
}

SCENARIO(driverHangs) {
    allocateSlots(1);
    launch(&scale, &compute, at(1), 4);
    awaitRound();
    machine().hangs = true;
    while (machine().hangs) std::this_thread::sleep_for(std::chrono::milliseconds(5));
    for (int kernel = 0; kernel < 3; ++kernel) launch(&scale, &compute, at(1), 4);
    for (int library = 0; library < 1000; ++library) DRIVER(cuLibraryUnload);
    allocateAt(at(2));
}

// Prints the nanoseconds that the hook adds to a launch, for docs/guides/gpu.md.
SCENARIO(launchCost) {
    allocateSlots(3);
    CUfunc_st add{"add", {{0, 8}, {8, 8}, {16, 8}, {24, 4}}};
    stopRecords();
    timespec start{};
    timespec end{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    for (std::uint64_t kernel = 0; kernel < number; ++kernel)
        launch(&add, &compute, at(1), at(2), at(3), 4);
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &end);
    tell("nanosecondsEach",
         ((end.tv_sec - start.tv_sec) * 1'000'000'000 + end.tv_nsec - start.tv_nsec) / number);
}

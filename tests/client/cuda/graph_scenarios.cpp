#include "scenarios.hpp"

using namespace simulated;

namespace {

CUfunc_st fill{"fill", {{0, 8}}};
CUstream_st origin{21};

CUgraphExec executableOf(CUgraph_st& graph) { return reinterpret_cast<CUgraphExec>(&graph); }

CUgraphExec instantiate(CUgraph_st& graph) {
    CUgraphExec executable = executableOf(graph);
    DRIVER(cuGraphInstantiateWithFlags, &executable, &graph);
    DRIVER(cuGraphDestroy, &graph);
    return executable;
}

// The parameters of a kernel node that uses one slot.
struct KernelOn {
    explicit KernelOn(int slot) : pointer(at(slot)) {}
    KernelOn(const KernelOn&) = delete;

    std::uint64_t pointer;
    void* argument = &pointer;
    CUDA_KERNEL_NODE_PARAMS parameters{.func = &fill, .kernelParams = &argument};
};

CUgraphNode addKernel(CUgraph_st& graph, int slot) {
    const KernelOn kernel(slot);
    CUgraphNode node = addNode(&graph);
    DRIVER(cuGraphAddKernelNode_v2, &node, &graph, nullptr, 0, &kernel.parameters);
    return node;
}

}  // namespace

// Nothing that a capture takes runs, but what is allocated beside it is real.
SCENARIO(capturesOnly) {
    allocateSlots(1);
    CUgraph_st graph;
    CUstream_st& stream = machine().perThreadStream;
    stream.capturing = &graph;
    ++machine().captures;
    DRIVER(cuStreamBeginCapture_v2_ptsz, nullptr);
    CUdeviceptr address = at(2);
    DRIVER(cuMemAllocAsync_ptsz, &address, kMiB, nullptr);
    DRIVER(cuMemFreeAsync, at(1), CU_STREAM_PER_THREAD);
    DRIVER(cuMemcpyAsync_ptsz, at(1), at(1), 8, nullptr);
    const KernelOn kernel(1);
    DRIVER(cuLaunchKernel_ptsz, .f = &fill, .kernelParams = kernel.parameters.kernelParams);
    allocateAt(at(3));
    awaitRound();
    stream.capturing = nullptr;
    DRIVER_GIVES(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, cuStreamEndCapture_ptsz, nullptr);
    allocateAt(at(4));
}

// Only slot 2 is allocated during a capture in its own context.
SCENARIO(capturesEndOddly) {
    useDevice(0);
    DRIVER(cuStreamBeginCapture_v2, &origin);
    useDevice(1);
    allocateAt(at(1));
    useDevice(0);
    DRIVER_GIVES(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, cuStreamEndCapture, &origin);
    allocateAt(at(2));
    if (number == 0) DRIVER_GIVES(CUDA_ERROR_INVALID_VALUE, cuStreamEndCapture, &origin);
    if (number == 1) DRIVER(cuStreamDestroy_v2, &origin);
    if (number == 2) DRIVER_DOES([] { return destroyContext(0); }, cuDevicePrimaryCtxReset_v2, 0);
    useDevice(0);
    allocateAt(at(3));
}

// Slots 1 and 2 are used at once, by streams that are not captured. Then each of two launches of
// the graph uses 3 to 5, and allocates, writes and frees slot 9. Last, 6 is used at once.
SCENARIO(captureSpreads) {
    allocateSlots(6);
    CUstream_st joined{22};
    CUstream_st joinedByLaunch{23};
    CUstream_st outside{24};
    std::array<char, 3> events{};
    const auto event = [&](int index) { return reinterpret_cast<CUevent>(&events.at(index)); };
    CUgraph_st graph;
    CUgraph result = &graph;
    origin.capturing = joined.capturing = joinedByLaunch.capturing = &graph;
    DRIVER(cuStreamBeginCapture_v2, &origin);

    DRIVER(cuEventRecordWithFlags, event(0), &origin, CU_EVENT_RECORD_EXTERNAL);
    DRIVER(cuStreamWaitEvent, &outside, event(0));
    launch(&fill, &outside, at(1));
    DRIVER(cuEventRecord, event(0), &origin);
    DRIVER(cuEventRecord, event(0), nullptr);
    DRIVER(cuStreamWaitEvent, &outside, event(0));
    launch(&fill, &outside, at(2));

    DRIVER(cuEventRecord, event(1), &origin);
    DRIVER(cuStreamWaitEvent, &joined, event(1));
    launch(&fill, &joined, at(3));
    const KernelOn kernel(4);
    CUlaunchAttribute attribute{CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT};
    attribute.value.programmaticEvent.event = event(2);
    const CUlaunchConfig config{.hStream = &joined, .attrs = &attribute, .numAttrs = 1};
    DRIVER(cuLaunchKernelEx, &config, &fill, kernel.parameters.kernelParams);
    DRIVER(cuStreamWaitEvent, &joinedByLaunch, event(2));
    addKernel(graph, 5);  // as NCCL adds nodes to a graph that is being captured
    CUdeviceptr scratch = at(9);
    DRIVER(cuMemAllocAsync, &scratch, 9 * kMiB, &joinedByLaunch);
    DRIVER(cuMemsetD8Async, scratch, 0, 1, &joinedByLaunch);
    DRIVER(cuMemFreeAsync, scratch, &joined);
    DRIVER_GIVES(CUDA_ERROR_STREAM_CAPTURE_UNMATCHED, cuStreamEndCapture, &joined, &result);
    DRIVER(cuStreamEndCapture, &origin, &result);
    origin.capturing = joined.capturing = joinedByLaunch.capturing = nullptr;

    CUgraphExec executable = instantiate(graph);
    for (int count = 0; count < 2; ++count) DRIVER(cuGraphLaunch, executable, &origin);
    launch(&fill, &joined, at(6));
}

// Slot 2 is a graph's scratch space, and 3 its result, which a second graph frees.
SCENARIO(graphs) {
    allocateSlots(1);
    CUgraph_st child;
    CUgraph_st graph;
    CUgraph_st cleanUp;
    CUgraphNode node = nullptr;
    const auto fresh = [&](CUgraph_st& in) { return &(node = addNode(&in)); };
    const CUmemPoolProps place{.location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};

    CUDA_MEM_ALLOC_NODE_PARAMS scratch{.poolProps = place, .bytesize = 20 * kMiB, .dptr = at(2)};
    DRIVER(cuGraphAddMemAllocNode, fresh(graph), &graph, nullptr, 0, &scratch);
    addKernel(child, 2);
    DRIVER(cuGraphAddChildGraphNode, fresh(graph), &graph, nullptr, 0, &child);
    DRIVER(cuGraphDestroy, &child);
    CUgraphNodeParams result{CU_GRAPH_NODE_TYPE_MEM_ALLOC};
    result.alloc = {.poolProps = place, .bytesize = 10 * kMiB, .dptr = at(3)};
    DRIVER(cuGraphAddNode_v2, fresh(graph), &graph, nullptr, nullptr, 0, &result);
    const CUDA_MEMCPY3D copy{.srcMemoryType = CU_MEMORYTYPE_DEVICE, .srcDevice = at(1)};
    DRIVER(cuGraphAddMemcpyNode, fresh(graph), &graph, nullptr, 0, &copy);
    CUDA_MEMSET_NODE_PARAMS zeroes{.dst = at(3)};
    DRIVER(cuGraphAddMemsetNode, fresh(graph), &graph, nullptr, 0, &zeroes);
    DRIVER(cuGraphAddMemFreeNode, fresh(graph), &graph, nullptr, 0, at(2));
    DRIVER(cuGraphAddMemFreeNode, fresh(cleanUp), &cleanUp, nullptr, 0, at(3));
    CUgraphExec first = instantiate(graph);
    CUgraphExec second = executableOf(cleanUp);
    DRIVER(cuGraphInstantiateWithParams_ptsz, &second, &cleanUp);

    const auto run = [] {
        machine().graphBytes[0] = 32 * kMiB;
        return runKernel(&origin, fill.name, 1000), CUDA_SUCCESS;
    };
    TIDEMARK_ZONE("replay");
    DRIVER_DOES(run, cuGraphLaunch, first, &origin);
    const KernelOn other(1);
    DRIVER(cuGraphExecKernelNodeSetParams_v2, first, &child.nodes.front(), &other.parameters);
    DRIVER_DOES(run, cuGraphLaunch_ptsz, first, &origin);
    DRIVER_GIVES(CUDA_ERROR_OUT_OF_MEMORY, cuGraphLaunch, first, &origin);
    DRIVER(cuGraphLaunch, second, &origin);

    CUgraph_st updated;
    zeroes.dst = at(1);
    DRIVER(cuGraphAddMemsetNode, fresh(updated), &updated, nullptr, 0, &zeroes);
    DRIVER(cuGraphExecUpdate_v2, second, &updated);
    DRIVER(cuGraphLaunch, second, &origin);
    DRIVER(cuGraphExecDestroy, second);
    machine().graphBytes[0] = 0;
    DRIVER(cuDeviceGraphMemTrim, 0);
}

// Its launches use slots 1 to 5, one each and in that order. Slot 6 is only in nodes that go.
SCENARIO(graphsChange) {
    allocateSlots(6);
    CUgraph_st graph;
    CUgraph handle = &graph;
    origin.capturing = &graph;
    DRIVER(cuStreamBeginCaptureToGraph, &origin, &graph);
    launch(&fill, &origin, at(6));
    DRIVER(cuStreamEndCapture, &origin, &handle);
    origin.capturing = nullptr;
    CUgraphNode captured = &graph.nodes.front();
    DRIVER(cuGraphDestroyNode, addKernel(graph, 6));
    const std::array<KernelOn, 5> on{KernelOn(1), KernelOn(2), KernelOn(3), KernelOn(4),
                                     KernelOn(5)};
    DRIVER(cuGraphKernelNodeSetParams_v2, captured, &on[0].parameters);
    CUgraphExec executable = executableOf(graph);
    DRIVER(cuGraphInstantiateWithFlags, &executable, &graph);

    // A graph and its executable, or its clone, change apart.
    DRIVER(cuGraphKernelNodeSetParams_v2, captured, &on[4].parameters);
    CUgraph_st clone;
    DRIVER(cuGraphClone, &(handle = &clone), &graph);
    DRIVER(cuGraphKernelNodeSetParams_v2, captured, &on[2].parameters);
    DRIVER(cuGraphLaunch, executable, &origin);
    DRIVER(cuGraphExecKernelNodeSetParams_v2, executable, captured, &on[1].parameters);
    DRIVER(cuGraphLaunch, executable, &origin);

    CUgraph_st updated;
    addKernel(updated, 3);
    DRIVER(cuGraphExecUpdate_v2, executable, &updated);
    DRIVER(cuGraphLaunch, executable, &origin);
    CUgraphNodeParams any{CU_GRAPH_NODE_TYPE_KERNEL};
    any.kernel = {.kernelParams = on[3].parameters.kernelParams,
                  .kern = reinterpret_cast<CUkernel>(&fill)};
    DRIVER(cuGraphExecNodeSetParams, executable, captured, &any);
    DRIVER(cuGraphLaunch, executable, &origin);
    DRIVER(cuGraphLaunch, instantiate(clone), &origin);
}

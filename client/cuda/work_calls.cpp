// Calls that ask for GPU work. The launch is noted on entry, before its record can arrive. The
// arguments are read on exit: by then the driver has checked them, and has loaded a lazy module.
#include <algorithm>

#include "client/cuda/activity.hpp"
#include "client/cuda/hook.hpp"
#include "client/injected/recorder.hpp"

namespace tidemark::client::cuda {
namespace {

CUstream streamOf(const auto& given) {
    if constexpr (requires { given.hStream; })
        return given.hStream;
    else if constexpr (requires { given.config; })
        return given.config->hStream;
    else
        return nullptr;
}

// Notes the launch on entry. True on exit, if the driver has taken the work.
bool launched(const Call& call) {
    if (!call.entering() || !hook().recordsWork) return call.succeeded();
    recorder().tidemark_launch(call.correlationId);
    static std::atomic_flag required;
    if (call.correlationId == 0 && !required.test_and_set())
        hook().worker.post(activity::requireCorrelationIds);
    return false;
}

// Returns whether the work is going to run. Under capture it only becomes a node.
bool recordOrCapture(const Call& call, CUstream stream, Accesses accesses) {
    CUgraph graph = call.capturingGraph(stream);
    if (graph != nullptr)
        hook().graphs.addNode(graph, nodeOfThisCall(), {{std::move(accesses)}});
    else
        accesses.record(call.correlationId);
    return graph == nullptr;
}

// A launch can record events, through which other streams join a capture.
void recordEventsOf(const Call& call, const CUlaunchConfig& config) {
    CUstream stream = call.named(config.hStream);
    for (const CUlaunchAttribute& attribute : std::span(config.attrs, config.numAttrs))
        if (attribute.id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT)
            hook().captures.recordEvent(attribute.value.programmaticEvent.event, stream);
        else if (attribute.id == CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT)
            hook().captures.recordEvent(attribute.value.launchCompletionEvent.event, stream);
}

constexpr auto onKernel = [](const Call& call, const auto& given) {
    if (!launched(call)) return;
    if constexpr (requires { given.config; }) recordEventsOf(call, *given.config);
    if (!hook().recordsWork) return;
    void** extra = nullptr;
    if constexpr (requires { given.extra; }) extra = given.extra;
    Accesses accesses;
    hook().arguments.scan(given.f, call.context, given.kernelParams, extra, accesses);
    accesses.removeRepeats();
    if (recordOrCapture(call, streamOf(given), std::move(accesses))) activity::expectKernel();
};

// The parameters of copies and memsets differ, but name their pointers alike. Arrays have none.
void addPointers(const auto& given, Accesses& found) {
    const auto word = [](const void* pointer) { return reinterpret_cast<std::uint64_t>(pointer); };
    if constexpr (requires { given.src; }) found.reads.push_back(given.src);
    if constexpr (requires { given.srcDevice; }) found.reads.push_back(given.srcDevice);
    if constexpr (requires { given.srcHost; }) found.reads.push_back(word(given.srcHost));
    if constexpr (requires { given.srcs; })
        found.reads.assign(given.srcs, given.srcs + given.count);
    if constexpr (requires { given.dst; }) found.writes.push_back(given.dst);
    if constexpr (requires { given.dstDevice; }) found.writes.push_back(given.dstDevice);
    if constexpr (requires { given.dstHost; }) found.writes.push_back(word(given.dstHost));
    if constexpr (requires { given.dsts; })
        found.writes.assign(given.dsts, given.dsts + given.count);
    if constexpr (requires { given.pCopy; }) found.addCopy(*given.pCopy);
#if CUDA_VERSION >= 12080
    const auto addOperands = [&](const CUDA_MEMCPY3D_BATCH_OP& copy) {
        if (copy.src.type == CU_MEMCPY_OPERAND_TYPE_POINTER)
            found.reads.push_back(copy.src.op.ptr.ptr);
        if (copy.dst.type == CU_MEMCPY_OPERAND_TYPE_POINTER)
            found.writes.push_back(copy.dst.op.ptr.ptr);
    };
    if constexpr (requires { given.opList; })
        std::for_each_n(given.opList, given.numOps, addOperands);
    if constexpr (requires { given.op; }) addOperands(*given.op);
#endif
}

constexpr auto onCopy = [](const Call& call, const auto& given) {
    if (!hook().recordsWork || !launched(call)) return;
    Accesses accesses;
    addPointers(given, accesses);
    recordOrCapture(call, streamOf(given), std::move(accesses));
};

constexpr auto onGraphLaunch = [](const Call& call, const auto& given) {
    CUgraphExec graph = nullptr;
    if constexpr (requires { given.hGraph; })
        graph = given.hGraph;
    else
        graph = given.hGraphExec;
    if (call.returned(CUDA_ERROR_OUT_OF_MEMORY))
        call.recordOutOfMemory({Pool::Memory::Graph, call.deviceOfStream(given.hStream)},
                               hook().graphs.bytesAllocatedBy(graph));
    if (!launched(call)) return;
    if (CUgraph outer = call.capturingGraph(given.hStream))
        hook().graphs.addNode(outer, nodeOfThisCall(), *hook().graphs.planOf(graph));
    else
        hook().graphs.launch(graph, call.idOf(given.hStream), call.correlationId);
};

constexpr Watch kWorkCalls[] = {
    TIDEMARK_WATCH_TWINS(cuLaunchKernel, ptsz, onKernel),
    TIDEMARK_WATCH_TWINS(cuLaunchKernelEx, ptsz, onKernel),
    TIDEMARK_WATCH_TWINS(cuLaunchCooperativeKernel, ptsz, onKernel),
    TIDEMARK_WATCH_TWINS(cuGraphLaunch, ptsz, onGraphLaunch),
    TIDEMARK_WATCH_TWINS(cuMemcpy, ptds, onCopy),
    TIDEMARK_WATCH_TWINS(cuMemcpyPeer, ptds, onCopy),
    TIDEMARK_WATCH_TWINS(cuMemcpy3DPeer, ptds, onCopy),
    TIDEMARK_WATCH_TWINS(cuMemcpyHtoD_v2, ptds, onCopy),
    TIDEMARK_WATCH_TWINS(cuMemcpyDtoH_v2, ptds, onCopy),
    TIDEMARK_WATCH_TWINS(cuMemcpyDtoD_v2, ptds, onCopy),
    TIDEMARK_WATCH_TWINS(cuMemcpyDtoA_v2, ptds, onCopy),
    TIDEMARK_WATCH_TWINS(cuMemcpyAtoD_v2, ptds, onCopy),
    TIDEMARK_WATCH_TWINS(cuMemcpyHtoA_v2, ptds, onCopy),
    TIDEMARK_WATCH_TWINS(cuMemcpyAtoH_v2, ptds, onCopy),
    TIDEMARK_WATCH_TWINS(cuMemcpyAtoA_v2, ptds, onCopy),
    TIDEMARK_WATCH_TWINS(cuMemcpy2D_v2, ptds, onCopy),
    TIDEMARK_WATCH_TWINS(cuMemcpy2DUnaligned_v2, ptds, onCopy),
    TIDEMARK_WATCH_TWINS(cuMemcpy3D_v2, ptds, onCopy),
    TIDEMARK_WATCH_TWINS(cuMemsetD8_v2, ptds, onCopy),
    TIDEMARK_WATCH_TWINS(cuMemsetD16_v2, ptds, onCopy),
    TIDEMARK_WATCH_TWINS(cuMemsetD32_v2, ptds, onCopy),
    TIDEMARK_WATCH_TWINS(cuMemsetD2D8_v2, ptds, onCopy),
    TIDEMARK_WATCH_TWINS(cuMemsetD2D16_v2, ptds, onCopy),
    TIDEMARK_WATCH_TWINS(cuMemsetD2D32_v2, ptds, onCopy),
    TIDEMARK_WATCH_TWINS(cuMemcpyAsync, ptsz, onCopy),
    TIDEMARK_WATCH_TWINS(cuMemcpyPeerAsync, ptsz, onCopy),
    TIDEMARK_WATCH_TWINS(cuMemcpy3DPeerAsync, ptsz, onCopy),
    TIDEMARK_WATCH_TWINS(cuMemcpyHtoDAsync_v2, ptsz, onCopy),
    TIDEMARK_WATCH_TWINS(cuMemcpyDtoHAsync_v2, ptsz, onCopy),
    TIDEMARK_WATCH_TWINS(cuMemcpyDtoDAsync_v2, ptsz, onCopy),
    TIDEMARK_WATCH_TWINS(cuMemcpyHtoAAsync_v2, ptsz, onCopy),
    TIDEMARK_WATCH_TWINS(cuMemcpyAtoHAsync_v2, ptsz, onCopy),
    TIDEMARK_WATCH_TWINS(cuMemcpy2DAsync_v2, ptsz, onCopy),
    TIDEMARK_WATCH_TWINS(cuMemcpy3DAsync_v2, ptsz, onCopy),
    TIDEMARK_WATCH_TWINS(cuMemsetD8Async, ptsz, onCopy),
    TIDEMARK_WATCH_TWINS(cuMemsetD16Async, ptsz, onCopy),
    TIDEMARK_WATCH_TWINS(cuMemsetD32Async, ptsz, onCopy),
    TIDEMARK_WATCH_TWINS(cuMemsetD2D8Async, ptsz, onCopy),
    TIDEMARK_WATCH_TWINS(cuMemsetD2D16Async, ptsz, onCopy),
    TIDEMARK_WATCH_TWINS(cuMemsetD2D32Async, ptsz, onCopy),
#if CUDA_VERSION >= 12080
    TIDEMARK_WATCH_TWINS(cuMemcpyBatchAsync, ptsz, onCopy),
    TIDEMARK_WATCH_TWINS(cuMemcpy3DBatchAsync, ptsz, onCopy),
#endif
#if CUDA_VERSION >= 13000
    TIDEMARK_WATCH_TWINS(cuMemcpyBatchAsync_v2, ptsz, onCopy),
    TIDEMARK_WATCH_TWINS(cuMemcpy3DBatchAsync_v2, ptsz, onCopy),
#endif
#if CUDA_VERSION >= 13020
    TIDEMARK_WATCH_TWINS(cuMemcpyWithAttributesAsync, ptsz, onCopy),
    TIDEMARK_WATCH_TWINS(cuMemcpy3DWithAttributesAsync, ptsz, onCopy),
#endif
};

}  // namespace

std::span<const Watch> workCalls() { return kWorkCalls; }

}  // namespace tidemark::client::cuda

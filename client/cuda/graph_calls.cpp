// Calls that capture streams, and that build, change and instantiate graphs.
#include "client/cuda/hook.hpp"

namespace tidemark::client::cuda {
namespace {

// ---- Captures ----

constexpr auto onBeginCapture = [](const Call& call, const auto& given) {
    CUgraph target = nullptr;
    if constexpr (requires { given.hGraph; }) target = given.hGraph;
    if (call.succeeded()) hook().captures.begin(call.named(given.hStream), call.context, target);
};

// A call that fails still ends the capture, unless it came from the wrong thread or stream.
constexpr auto onEndCapture = [](const Call& call, const auto& given) {
    if (call.entering() || call.returned(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD) ||
        call.returned(CUDA_ERROR_STREAM_CAPTURE_UNMATCHED))
        return;
    const bool hasGraph = call.succeeded() && given.phGraph != nullptr;
    hook().captures.end(call.named(given.hStream), hasGraph ? *given.phGraph : nullptr);
};

constexpr auto onDestroyStream = [](const Call& call, const auto& given) {
    if (call.entering()) hook().captures.end(given.hStream, nullptr);
};

// An external event becomes a node, and joins no stream to the capture.
constexpr auto onRecordEvent = [](const Call& call, const auto& given) {
    CUstream stream = call.named(given.hStream);
    if constexpr (requires { given.flags; })
        if ((given.flags & CU_EVENT_RECORD_EXTERNAL) != 0) stream = CU_STREAM_LEGACY;
    if (call.succeeded()) hook().captures.recordEvent(given.hEvent, stream);
};

constexpr auto onWaitForEvent = [](const Call& call, const auto& given) {
    if (call.succeeded() && (given.Flags & CU_EVENT_WAIT_EXTERNAL) == 0)
        hook().captures.waitForEvent(given.hEvent, call.named(given.hStream));
};

// Its handle may come to mean a new event, for which a wait does nothing.
constexpr auto onDestroyEvent = [](const Call& call, const auto& given) {
    if (call.entering()) hook().captures.recordEvent(given.hEvent, CU_STREAM_LEGACY);
};

// ---- What a node does, by the type of its parameters. It is empty if that is not recorded. ----

Plan planOfWork(const auto& addAccesses) {
    if (!hook().recordsWork) return {};
    Plan plan(1);
    addAccesses(plan.front().accesses);
    return plan;
}

template <class Kernel>
requires requires(Kernel kernel) { kernel.kernelParams; }
Plan planOfNode(const Call& call, const Kernel& kernel) {
    CUfunction function = kernel.func;
    if constexpr (requires { kernel.kern; })
        if (function == nullptr) function = reinterpret_cast<CUfunction>(kernel.kern);
    return planOfWork([&](Accesses& found) {
        hook().arguments.scan(function, call.context, kernel.kernelParams, kernel.extra, found);
    });
}

Plan planOfNode(const Call& /*call*/, const CUDA_MEMCPY3D& copy) {
    return planOfWork([&](Accesses& found) { found.addCopy(copy); });
}

template <class Fill>
requires requires(Fill fill) { fill.elementSize; }
Plan planOfNode(const Call& /*call*/, const Fill& fill) {
    return planOfWork([&](Accesses& found) { found.writes.push_back(fill.dst); });
}

template <class Allocation>
requires requires(Allocation made) { made.poolProps; }
Plan planOfNode(const Call& /*call*/, const Allocation& made) {
    const Pool pool = Pool::at(made.poolProps.location, Pool::Memory::Graph);
    return {{.allocates = Block{pool, made.dptr, made.bytesize, "graph"}}};
}

Plan planOfNode(const Call& call, const CUgraphNodeParams& any) {
    switch (any.type) {
        case CU_GRAPH_NODE_TYPE_KERNEL: return planOfNode(call, any.kernel);
        case CU_GRAPH_NODE_TYPE_MEMCPY: return planOfNode(call, any.memcpy.copyParams);
        case CU_GRAPH_NODE_TYPE_MEMSET: return planOfNode(call, any.memset);
        case CU_GRAPH_NODE_TYPE_MEM_ALLOC: return planOfNode(call, any.alloc);
        case CU_GRAPH_NODE_TYPE_MEM_FREE: return {{.frees = any.free.dptr}};
        case CU_GRAPH_NODE_TYPE_GRAPH: return hook().graphs.planOf(any.graph.graph);
        default: return {};
    }
}

// The calls that add and change nodes differ, but name their parameters alike.
Plan planOfCall(const Call& call, const auto& given) {
    if constexpr (requires { given.nodeParams; })
        return planOfNode(call, *given.nodeParams);
    else if constexpr (requires { given.copyParams; })
        return planOfNode(call, *given.copyParams);
    else if constexpr (requires { given.memsetParams; })
        return planOfNode(call, *given.memsetParams);
    else if constexpr (requires { given.childGraph; })
        return hook().graphs.planOf(given.childGraph);
    else
        return {{.frees = given.dptr}};
}

// ---- Graphs ----

constexpr auto onAddNode = [](const Call& call, const auto& given) {
    if (!call.succeeded()) return;
    if (Plan plan = planOfCall(call, given); !plan.empty())
        hook().graphs.addNode(given.hGraph, *given.phGraphNode, std::move(plan));
};

// Only work can be changed, so a change never touches an allocation or a free.
constexpr auto onChangeNode = [](const Call& call, const auto& given) {
    if (!call.succeeded() || !hook().recordsWork) return;
    Plan plan = planOfCall(call, given);
    if (plan.empty()) return;
    if constexpr (requires { given.hGraphExec; })
        hook().graphs.changeNode(given.hGraphExec, given.hNode, std::move(plan));
    else
        hook().graphs.changeNode(given.hNode, std::move(plan));
};

constexpr auto onDestroyNode = [](const Call& call, const auto& given) {
    if (call.succeeded()) hook().graphs.removeNode(given.hNode);
};

constexpr auto onClone = [](const Call& call, const auto& given) {
    if (call.succeeded())
        hook().graphs.addNode(*given.phGraphClone, nullptr,
                              hook().graphs.planOf(given.originalGraph));
};

constexpr auto onDestroyGraph = [](const Call& call, const auto& given) {
    if (call.entering()) hook().graphs.destroy(given.hGraph);
};

constexpr auto onInstantiate = [](const Call& call, const auto& given) {
    if (call.succeeded()) hook().graphs.instantiate(*given.phGraphExec, given.hGraph);
};

constexpr auto onUpdate = [](const Call& call, const auto& given) {
    if (call.succeeded()) hook().graphs.update(given.hGraphExec, given.hGraph);
};

constexpr auto onDestroyExecutable = [](const Call& call, const auto& given) {
    if (call.entering()) hook().graphs.destroy(given.hGraphExec);
};

constexpr Watch kGraphCalls[] = {
    TIDEMARK_WATCH_TWINS(cuStreamBeginCapture, ptsz, onBeginCapture),
    TIDEMARK_WATCH_TWINS(cuStreamBeginCapture_v2, ptsz, onBeginCapture),
    TIDEMARK_WATCH_TWINS(cuStreamBeginCaptureToGraph, ptsz, onBeginCapture),
    TIDEMARK_WATCH_TWINS(cuStreamEndCapture, ptsz, onEndCapture),
    TIDEMARK_WATCH(cuStreamDestroy_v2, onDestroyStream),
    TIDEMARK_WATCH_TWINS(cuEventRecord, ptsz, onRecordEvent),
    TIDEMARK_WATCH_TWINS(cuEventRecordWithFlags, ptsz, onRecordEvent),
    TIDEMARK_WATCH_TWINS(cuStreamWaitEvent, ptsz, onWaitForEvent),
    TIDEMARK_WATCH(cuEventDestroy_v2, onDestroyEvent),
    TIDEMARK_WATCH(cuGraphAddNode, onAddNode),
    TIDEMARK_WATCH(cuGraphAddNode_v2, onAddNode),
    TIDEMARK_WATCH(cuGraphAddKernelNode, onAddNode),
    TIDEMARK_WATCH(cuGraphAddKernelNode_v2, onAddNode),
    TIDEMARK_WATCH(cuGraphAddMemcpyNode, onAddNode),
    TIDEMARK_WATCH(cuGraphAddMemsetNode, onAddNode),
    TIDEMARK_WATCH(cuGraphAddMemAllocNode, onAddNode),
    TIDEMARK_WATCH(cuGraphAddMemFreeNode, onAddNode),
    TIDEMARK_WATCH(cuGraphAddChildGraphNode, onAddNode),
    TIDEMARK_WATCH(cuGraphNodeSetParams, onChangeNode),
    TIDEMARK_WATCH(cuGraphKernelNodeSetParams, onChangeNode),
    TIDEMARK_WATCH(cuGraphKernelNodeSetParams_v2, onChangeNode),
    TIDEMARK_WATCH(cuGraphMemcpyNodeSetParams, onChangeNode),
    TIDEMARK_WATCH(cuGraphMemsetNodeSetParams, onChangeNode),
    TIDEMARK_WATCH(cuGraphExecNodeSetParams, onChangeNode),
    TIDEMARK_WATCH(cuGraphExecKernelNodeSetParams, onChangeNode),
    TIDEMARK_WATCH(cuGraphExecKernelNodeSetParams_v2, onChangeNode),
    TIDEMARK_WATCH(cuGraphExecMemcpyNodeSetParams, onChangeNode),
    TIDEMARK_WATCH(cuGraphExecMemsetNodeSetParams, onChangeNode),
    TIDEMARK_WATCH(cuGraphExecChildGraphNodeSetParams, onChangeNode),
    TIDEMARK_WATCH(cuGraphDestroyNode, onDestroyNode),
    TIDEMARK_WATCH(cuGraphClone, onClone),
    TIDEMARK_WATCH(cuGraphDestroy, onDestroyGraph),
    TIDEMARK_WATCH(cuGraphInstantiate, onInstantiate),
    TIDEMARK_WATCH(cuGraphInstantiate_v2, onInstantiate),
    TIDEMARK_WATCH(cuGraphInstantiateWithFlags, onInstantiate),
    TIDEMARK_WATCH_TWINS(cuGraphInstantiateWithParams, ptsz, onInstantiate),
    TIDEMARK_WATCH(cuGraphExecUpdate, onUpdate),
    TIDEMARK_WATCH(cuGraphExecUpdate_v2, onUpdate),
    TIDEMARK_WATCH(cuGraphExecDestroy, onDestroyExecutable),
};

}  // namespace

std::span<const Watch> graphCalls() { return kGraphCalls; }

}  // namespace tidemark::client::cuda

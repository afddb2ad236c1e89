// Calls that begin and end contexts, modules, stream captures and graphs.
#include "client/cuda/activity.hpp"
#include "client/cuda/hook.hpp"

namespace tidemark::client::cuda {
namespace {

constexpr auto onNewContext = [](const Call& call, const auto& given) {
    if (call.succeeded()) hook().contexts.confirm(*given.pctx);
};

// Whether the context really ends is told by a resource callback, which comes between these two.
constexpr auto onReleaseContext = [](const Call& call, const auto& /*given*/) {
    if (call.entering())
        hook().poller.pause();
    else
        hook().poller.resume();
};

constexpr auto onEndContext = [](const Call& call, const auto& given) {
    onReleaseContext(call, given);
    if (call.entering() && hook().recordsWork) activity::flush();
};

constexpr auto onUnload = [](const Call& /*call*/, const auto& /*given*/) {
    hook().arguments.forgetFunctions();
};

constexpr auto onBeginCapture = [](const Call& call, const auto& given) {
    if (call.succeeded()) hook().captures.begin(given.hStream, call.context);
};

// Whether a call that fails has ended the capture depends on the error, so the driver is asked.
constexpr auto onEndCapture = [](const Call& call, const auto& given) {
    if (call.succeeded() || (!call.entering() && !call.isCaptured(given.hStream)))
        hook().captures.end(given.hStream);
};

constexpr auto onDestroyStream = [](const Call& call, const auto& given) {
    if (call.entering()) hook().captures.end(given.hStream);
};

constexpr auto onInstantiate = [](const Call& call, const auto& given) {
    if (call.succeeded()) hook().graphs.read(*given.phGraphExec, given.hGraph);
};

constexpr auto onUpdateGraph = [](const Call& call, const auto& given) {
    if (call.succeeded()) hook().graphs.read(given.hGraphExec, given.hGraph);
};

constexpr auto onChangeNode = [](const Call& call, const auto& given) {
    if (call.succeeded()) hook().graphs.forgetAccesses(given.hGraphExec);
};

constexpr auto onDestroyGraph = [](const Call& call, const auto& given) {
    if (call.entering()) hook().graphs.forget(given.hGraphExec);
};

constexpr Watch kLifetimeCalls[] = {
    TIDEMARK_WATCH(cuDevicePrimaryCtxRetain, onNewContext),
    TIDEMARK_WATCH(cuCtxCreate_v2, onNewContext),
    TIDEMARK_WATCH(cuCtxCreate_v3, onNewContext),
#if CUDA_VERSION >= 12050
    TIDEMARK_WATCH(cuCtxCreate_v4, onNewContext),
#endif
    TIDEMARK_WATCH(cuDevicePrimaryCtxRelease, onReleaseContext),
    TIDEMARK_WATCH(cuDevicePrimaryCtxRelease_v2, onReleaseContext),
    TIDEMARK_WATCH(cuGreenCtxDestroy, onReleaseContext),
    TIDEMARK_WATCH(cuDevicePrimaryCtxReset, onEndContext),
    TIDEMARK_WATCH(cuDevicePrimaryCtxReset_v2, onEndContext),
    TIDEMARK_WATCH(cuCtxDestroy, onEndContext),
    TIDEMARK_WATCH(cuCtxDestroy_v2, onEndContext),
    TIDEMARK_WATCH(cuModuleUnload, onUnload),
    TIDEMARK_WATCH(cuLibraryUnload, onUnload),
    TIDEMARK_WATCH_TWINS(cuStreamBeginCapture, ptsz, onBeginCapture),
    TIDEMARK_WATCH_TWINS(cuStreamBeginCapture_v2, ptsz, onBeginCapture),
    TIDEMARK_WATCH_TWINS(cuStreamBeginCaptureToGraph, ptsz, onBeginCapture),
    TIDEMARK_WATCH_TWINS(cuStreamEndCapture, ptsz, onEndCapture),
    TIDEMARK_WATCH(cuStreamDestroy_v2, onDestroyStream),
    TIDEMARK_WATCH(cuGraphInstantiate, onInstantiate),
    TIDEMARK_WATCH(cuGraphInstantiate_v2, onInstantiate),
    TIDEMARK_WATCH(cuGraphInstantiateWithFlags, onInstantiate),
    TIDEMARK_WATCH_TWINS(cuGraphInstantiateWithParams, ptsz, onInstantiate),
    TIDEMARK_WATCH(cuGraphExecUpdate, onUpdateGraph),
    TIDEMARK_WATCH(cuGraphExecUpdate_v2, onUpdateGraph),
    TIDEMARK_WATCH(cuGraphExecKernelNodeSetParams, onChangeNode),
    TIDEMARK_WATCH(cuGraphExecKernelNodeSetParams_v2, onChangeNode),
    TIDEMARK_WATCH(cuGraphExecMemcpyNodeSetParams, onChangeNode),
    TIDEMARK_WATCH(cuGraphExecMemsetNodeSetParams, onChangeNode),
    TIDEMARK_WATCH(cuGraphExecChildGraphNodeSetParams, onChangeNode),
    TIDEMARK_WATCH(cuGraphExecNodeSetParams, onChangeNode),
    TIDEMARK_WATCH(cuGraphExecDestroy, onDestroyGraph),
};

}  // namespace

std::span<const Watch> lifetimeCalls() { return kLifetimeCalls; }

}  // namespace tidemark::client::cuda

// Calls that begin and end contexts, modules and stream-ordered pools.
#include "client/cuda/activity.hpp"
#include "client/cuda/hook.hpp"

namespace tidemark::client::cuda {
namespace {

constexpr auto onNewContext = [](const Call& call, const auto& given) {
    if (call.succeeded()) hook().contexts.confirm(*given.pctx);
};

void pauseWorkerDuring(const Call& call) {
    if (call.entering())
        hook().worker.pause();
    else
        hook().worker.resume();
}

// Whether the context really ends is told by a resource callback, which comes during the call.
constexpr auto onReleaseContext = [](const Call& call, const auto& /*given*/) {
    pauseWorkerDuring(call);
};

constexpr auto onEndContext = [](const Call& call, const auto& /*given*/) {
    if (call.entering() && hook().recordsWork) hook().worker.await(activity::flush);
    pauseWorkerDuring(call);
};

constexpr auto onUnload = [](const Call& call, const auto& /*given*/) {
    hook().arguments.forgetFunctions();
    pauseWorkerDuring(call);
};

// ---- Stream-ordered pools ----

Pool streamPoolAt(const Call& call, const CUmemLocation& location, CUmemAllocationType type) {
    if (type == CU_MEM_ALLOCATION_TYPE_PINNED)
        return Pool::at(location, Pool::Memory::StreamOrdered);
    const bool onDevice = location.type == CU_MEM_LOCATION_TYPE_DEVICE;
    return {Pool::Memory::Managed, onDevice ? location.id : deviceOf(call.context)};
}

constexpr auto onCreatePool = [](const Call& call, const auto& given) {
    if (!call.succeeded()) return;
    const CUmemPoolProps& properties = *given.poolProps;
    hook().streamPools.addCreated(*given.pool,
                                  streamPoolAt(call, properties.location, properties.allocType));
};

constexpr auto onGetPool = [](const Call& call, const auto& given) {
    if (!call.succeeded()) return;
    Pool pool{Pool::Memory::StreamOrdered};
    if constexpr (requires { given.dev; })
        pool.device = given.dev;
    else
        pool = streamPoolAt(call, *given.location, given.type);
    if constexpr (requires { given.pool_out; })
        hook().streamPools.addFound(*given.pool_out, pool);
    else
        hook().streamPools.addFound(*given.pool, pool);
};

constexpr auto onSetPool = [](const Call& call, const auto& given) {
    if (!call.succeeded()) return;
    if constexpr (requires { given.dev; })
        hook().streamPools.setCurrent(given.dev, given.pool);
    else if (const Pool pool = streamPoolAt(call, *given.location, given.type);
             pool.memory == Pool::Memory::StreamOrdered)
        hook().streamPools.setCurrent(pool.device, given.pool);
};

constexpr auto onDestroyPool = [](const Call& call, const auto& given) {
    pauseWorkerDuring(call);
    if (!call.entering()) return;
    hook().streamPools.remove(given.pool);
    hook().reserves.forget(given.pool);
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
    TIDEMARK_WATCH(cuMemPoolCreate, onCreatePool),
    TIDEMARK_WATCH(cuMemPoolDestroy, onDestroyPool),
    TIDEMARK_WATCH(cuDeviceGetDefaultMemPool, onGetPool),
    TIDEMARK_WATCH(cuDeviceGetMemPool, onGetPool),
    TIDEMARK_WATCH(cuDeviceSetMemPool, onSetPool),
#if CUDA_VERSION >= 13000
    TIDEMARK_WATCH(cuMemGetDefaultMemPool, onGetPool),
    TIDEMARK_WATCH(cuMemGetMemPool, onGetPool),
    TIDEMARK_WATCH(cuMemSetMemPool, onSetPool),
#endif
};

}  // namespace

std::span<const Watch> lifetimeCalls() { return kLifetimeCalls; }

}  // namespace tidemark::client::cuda

#include "machine.hpp"

#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>
#include <chrono>
#include <cstdio>
#include <thread>
#include <utility>

#include "host_state.hpp"

namespace simulated {
namespace {

thread_local CUcontext current = nullptr;
thread_local CUcontext beforePush = nullptr;
thread_local bool inCallback = false;
thread_local std::uint32_t lastCorrelation = 0;
thread_local CUstreamCaptureMode captureMode = CU_STREAM_CAPTURE_MODE_GLOBAL;

std::mutex driverLock;

bool locksCallbacks() {
    static const bool locks = chosen("SIMULATED_LOCKED_CALLBACKS", 0) != 0;
    return locks;
}

void enterInAnyMode() {
    if (inCallback) punish("a driver call from a callback");
    if (locksCallbacks()) const std::scoped_lock waitForIt(driverLock);
}

bool isHooksThread() {
    thread_local const bool is = [] {
        std::array<char, 16> name{};
        pthread_getname_np(pthread_self(), name.data(), name.size());
        return std::string_view(name.data()) == "tidemark-cuda";
    }();
    return is;
}

void announceContext(CUpti_CallbackId id, CUcontext context) {
    const CUpti_ResourceData data{context};
    announce(CUPTI_CB_DOMAIN_RESOURCE, id, &data);
}

CUresult parameterOf(CUfunction function, bool asKernel, std::size_t index, std::size_t* offset,
                     std::size_t* size) {
    enter();
    if (function->isLibraryKernel != asKernel) return CUDA_ERROR_INVALID_HANDLE;
    if (index >= function->parameters.size()) return CUDA_ERROR_INVALID_VALUE;
    std::tie(*offset, *size) = function->parameters[index];
    return CUDA_SUCCESS;
}

template <class Value, class Answer>
CUresult give(Value* place, const Answer& answer) {
    enter();
    *place = answer;
    return CUDA_SUCCESS;
}

}  // namespace

Machine& machine() {
    static auto* const only = new Machine;
    return *only;
}

void punish(const char* offence) {
    std::fprintf(stderr, "the simulated driver got %s\n", offence);
    _exit(70);
}

unsigned chosen(const char* variable, unsigned otherwise) {
    const char* const value = std::getenv(variable);
    return value != nullptr ? std::strtoul(value, nullptr, 10) : otherwise;
}

Machine& enter() {
    enterInAnyMode();
    if (isHooksThread()) requireRelaxedMode("a call from the hook outside relaxed capture mode");
    return machine();
}

void requireNoCapture(const char* call) {
    if (enter().captures > 0) requireRelaxedMode(call);
}

void requireRelaxedMode(const char* call) {
    if (captureMode != CU_STREAM_CAPTURE_MODE_RELAXED) punish(call);
}

InCallback::InCallback(bool ofTheDriver) {
    if (ofTheDriver && locksCallbacks()) lock_ = std::unique_lock(driverLock);
    inCallback = true;
}

InCallback::~InCallback() { inCallback = false; }

std::int64_t gpuNow() {
    return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

void startDriver() {
    static std::once_flag started;
    std::call_once(started, [] {
        // The runtime's exit handler is older than any of the hook's.
        std::atexit([] {
            for (const int device : {0, 1})
                DRIVER_DOES([&] { return destroyContext(device); }, cuDevicePrimaryCtxRelease_v2,
                            device);
        });
        reservePinnedSpace();
        keepHostState();
        keepHostStateOnAThread();
        const char* const path = std::getenv("CUDA_INJECTION64_PATH");
        if (path == nullptr || *path == '\0') return;
        void* const hook = dlopen(path, RTLD_NOW);
        // A real driver passes over a library that it cannot load.
        if (hook == nullptr && std::strstr(path, "libtidemark") == nullptr) return;
        if (hook == nullptr) punish(dlerror());
        if (reinterpret_cast<int (*)()>(dlsym(hook, "InitializeInjection"))() != 1)
            punish("an injection that failed");
    });
}

void useDevice(int device) {
    static std::atomic<unsigned long long> lastId = 0;
    startDriver();
    CUcontext context = &machine().contexts.at(device);
    if (!context->alive) {
        const auto create = [&] {
            context->device = device;
            context->id = ++lastId;
            keepHostState();
            if (machine().cuptiSeesContext != nullptr) machine().cuptiSeesContext();
            announceContext(CUPTI_CBID_RESOURCE_CONTEXT_CREATED, context);
            machine().usedBytes[device] = kContextBytes;
            context->alive = true;
            return CUDA_SUCCESS;
        };
        DRIVER_DOES(create, cuDevicePrimaryCtxRetain, &context, device);
    }
    current = context;
}

CUcontext currentContext() { return current; }

CUresult destroyContext(int device) {
    CUctx_st& context = machine().contexts.at(device);
    if (!context.alive) return CUDA_SUCCESS;
    announceContext(CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING, &context);
    context.alive = false;
    return CUDA_SUCCESS;
}

void announce(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
    for (int index = 0; index < machine().subscriberCount; ++index) {
        const CUpti_Subscriber_st& subscriber = machine().subscribers.at(index);
        if (!subscriber.enabled.contains({domain, id})) continue;
        const InCallback marked(true);
        subscriber.callback(nullptr, domain, id, data);
    }
}

void addStream(CUstream stream) {
    const CUpti_ResourceData data{stream->context = current, {stream}};
    announce(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_STREAM_CREATED, &data);
}

CUgraphNode addNode(CUgraph graph, const CUgraphNode_st& node) {
    CUpti_GraphData added{.graph = graph, .node = &graph->nodes.emplace_back(node)};
    const CUpti_ResourceData data{current, {}, &added};
    announce(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED, &data);
    return added.node;
}

CUresult call(CUpti_CallbackId id, const void* parameters, const std::function<CUresult()>& body) {
    static std::atomic<std::uint32_t> calls = 0;
    static const bool numbersAll = chosen("SIMULATED_LAZY_CORRELATION", 0) == 0;
    lastCorrelation = enter().recordsCalls || numbersAll ? ++calls : 0;
    std::uint64_t carried = 0xdeadbeef;
    CUpti_CallbackData data{.callbackSite = CUPTI_API_ENTER,
                            .functionParams = parameters,
                            .context = current,
                            .correlationData = &carried,
                            .correlationId = lastCorrelation};
    const std::tuple before(current, captureMode, errno);
    announce(CUPTI_CB_DOMAIN_DRIVER_API, id, &data);
    if (before != std::tuple(current, captureMode, errno)) punish("a thread that was changed");
    CUresult result = body();
    data.callbackSite = CUPTI_API_EXIT;
    data.functionReturnValue = &result;
    const std::tuple after(current, captureMode, errno);
    announce(CUPTI_CB_DOMAIN_DRIVER_API, id, &data);
    if (after != std::tuple(current, captureMode, errno)) punish("a thread that was changed");
    return result;
}

std::uint32_t correlation() { return lastCorrelation; }

void awaitRound() {
    const int before = machine().flushes;
    while (machine().flushes < before + 2)
        std::this_thread::sleep_for(std::chrono::milliseconds(5));
}

void addRecord(const void* record, std::size_t bytes) {
    const std::scoped_lock lock(machine().mutex);
    const auto* const first = static_cast<const std::uint8_t*>(record);
    for (CUpti_Subscriber_st& subscriber : machine().subscribers) {
        if (!subscriber.activities.contains(static_cast<const CUpti_Activity*>(record)->kind))
            continue;
        subscriber.records.insert(subscriber.records.end(), first, first + bytes);
        subscriber.recordEnds.push_back(subscriber.records.size());
    }
}

void runKernel(CUstream stream, const char* name, std::int64_t nanoseconds, std::uint32_t graph) {
    TIDEMARK_KERNEL_RECORD kernel{.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL};
    kernel.start = std::max(gpuNow(), stream->busyUntil);
    kernel.end = stream->busyUntil = kernel.start + nanoseconds;
    kernel.deviceId = current->device;
    kernel.streamId = stream->id;
    kernel.correlationId = lastCorrelation;
    kernel.graphId = graph;
    kernel.name = name;
    kernel.gridX = 40;
    kernel.gridY = 5;
    kernel.gridZ = 6;
    kernel.blockX = 128;
    kernel.blockY = 2;
    kernel.blockZ = 3;
    addRecord(&kernel, sizeof kernel);
}

}  // namespace simulated

using namespace simulated;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
CUresult cuDriverGetVersion(int* version) {
    return give(version, static_cast<int>(chosen("SIMULATED_DRIVER_VERSION", CUDA_VERSION)));
}

CUresult cuCtxPushCurrent(CUcontext context) {
    if (!context->alive) punish("a context that is not ready, or is gone");
    beforePush = current;
    return give(&current, context);
}

CUresult cuCtxPopCurrent(CUcontext* context) {
    return give(context, std::exchange(current, beforePush));
}

CUresult cuCtxGetId(CUcontext /*context*/, unsigned long long* id) {
    return current != nullptr && current->alive ? give(id, current->id)
                                                : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuMemGetInfo(std::size_t* unused, std::size_t* total) {
    if (current == nullptr || !current->alive) punish("a query with no context");
    if (machine().hangs.exchange(false))
        for (;;) pause();
    *unused = kDeviceBytes - machine().usedBytes[current->device];
    ++machine().memoryQueries;
    return give(total, kDeviceBytes);
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
    enterInAnyMode();
    std::swap(captureMode, *mode);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool* pool, CUdevice device) {
    *pool = &machine().defaultPools.at(device);
    return DRIVER(cuDeviceGetDefaultMemPool, pool, device);
}

CUresult cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void* value) {
    requireNoCapture("a query of a pool during a capture");
    if (!pool->alive) punish("a pool that is gone");
    auto* const bytes = static_cast<cuuint64_t*>(value);
    if (attribute == CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH)
        return give(bytes, std::max<std::uint64_t>(pool->mostReserved, pool->reserved));
    if (attribute != CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT) return CUDA_ERROR_INVALID_VALUE;
    return give(bytes, pool->reserved);
}

CUresult cuDeviceGetGraphMemAttribute(CUdevice device, CUgraphMem_attribute attribute,
                                      void* value) {
    requireNoCapture("a query of graph memory during a capture");
    if (attribute != CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT) return CUDA_ERROR_INVALID_VALUE;
    return give(static_cast<cuuint64_t*>(value), machine().graphBytes.at(device));
}

CUresult cuMemGetAllocationGranularity(std::size_t* page, const CUmemAllocationProp* /*properties*/,
                                       CUmemAllocationGranularity_flags /*which*/) {
    return give(page, 2 * kMiB);
}

CUresult cuFuncGetParamInfo(CUfunction function, std::size_t index, std::size_t* offset,
                            std::size_t* size) {
    return parameterOf(function, false, index, offset, size);
}

CUresult cuKernelGetParamInfo(CUkernel kernel, std::size_t index, std::size_t* offset,
                              std::size_t* size) {
    return parameterOf(reinterpret_cast<CUfunction>(kernel), true, index, offset, size);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

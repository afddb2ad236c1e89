// The life of the CUDA hook. The driver loads it as it starts, from CUDA_INJECTION64_PATH.
#include <pthread.h>

#include <array>

#include "client/cuda/activity.hpp"
#include "client/cuda/driver.hpp"
#include "client/cuda/hook.hpp"
#include "client/cuda/subscriber.hpp"
#include "client/injected/recorder.hpp"
#include "client/injected/switches.hpp"
#include "client/system/errno_guard.hpp"

namespace tidemark::client::cuda {
namespace {

struct Handler {
    const Watch* watch = nullptr;
    bool changesMemory = false;
};

constinit std::array<Handler, CUPTI_DRIVER_TRACE_CBID_SIZE> handlers{};
constinit std::atomic<bool> recording = false;
constinit std::atomic<bool> exiting = false;

// No exception may reach the driver.
void guarded(const auto& action) {
    const ErrnoGuard keepErrno;
    try {
        action();
    } catch (const std::exception&) {
        recording = false;
        noticeMissed("CUDA is no longer recorded: the host is out of memory or threads");
    }
}

void runOnWorker(const Worker::Job& job) {
    if (!recording) return;
    const RelaxedCapture relaxed;
    guarded(job);
}

void doRound() {
    constexpr int kMostSkippedSnapshots = 4;
    static int skipped = 0;
    hook().virtualMemory.recordUnmapped(std::chrono::nanoseconds(Worker::kPeriod).count());
    hook().reserves.refresh();
    skipped = hook().contexts.takeSnapshots(skipped == kMostSkippedSnapshots) ? 0 : skipped + 1;
    if (hook().recordsWork) activity::flush();
}

void finish() {
    exiting = true;
    if (!recording) return;
    const HiddenMemory hidden;
    if (!hook().worker.stop()) {
        if (hook().recordsWork) activity::abandon();
        return;
    }
    const RelaxedCapture relaxed;
    hook().virtualMemory.recordUnmapped(0);
    hook().reserves.refresh();
    hook().contexts.takeSnapshots(true);
    if (hook().recordsWork) activity::finish();
}

// Exit handlers run last to first, so one that is added now runs while the driver, CUPTI and the
// runtime are still whole.
void startWithTheFirstContext() {
    static std::atomic_flag started;
    if (started.test_and_set()) return;
    std::atexit([] { guarded(finish); });
    hook().worker.start(doRound, runOnWorker);
}

// The runtime destroys its contexts at exit. Blocks that only that ends are leaks, and stay live.
void endContext(CUcontext context) {
    hook().contexts.remove(context);
    hook().captures.endAllOf(context);
    hook().arguments.forgetFunctions();
    if (exiting) return;
    hook().worker.pause();
    hook().blocks.removeAllOf(context);
    hook().worker.resume();
}

constexpr std::array kResourceCallbacks{
    CUPTI_CBID_RESOURCE_CONTEXT_CREATED,        CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING,
    CUPTI_CBID_RESOURCE_STREAM_CREATED,         CUPTI_CBID_RESOURCE_STREAM_DESTROY_STARTING,
    CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING, CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED,
    CUPTI_CBID_RESOURCE_GRAPH_DESTROY_STARTING};

void onResource(CUpti_CallbackId id, const CUpti_ResourceData& resource) {
    const auto* const graph = static_cast<const CUpti_GraphData*>(resource.resourceDescriptor);
    switch (id) {
        case CUPTI_CBID_RESOURCE_CONTEXT_CREATED:
            hook().contexts.add(resource.context);
            return startWithTheFirstContext();
        case CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING: return endContext(resource.context);
        case CUPTI_CBID_RESOURCE_STREAM_CREATED:
            return hook().contexts.addStream(resource.resourceHandle.stream, resource.context);
        case CUPTI_CBID_RESOURCE_STREAM_DESTROY_STARTING:
            return hook().contexts.removeStream(resource.resourceHandle.stream);
        case CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING: return hook().arguments.forgetFunctions();
        case CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED:
            if (graph != nullptr) nodeOfThisCall() = graph->node;
            return;
        case CUPTI_CBID_RESOURCE_GRAPH_DESTROY_STARTING:  // also of a graph that a node owns
            if (graph != nullptr) hook().graphs.destroy(graph->graph);
            return;
        default: return;
    }
}

void onCall(CUpti_CallbackId id, const CUpti_CallbackData& data) {
    if (id >= handlers.size() || handlers[id].watch == nullptr) return;
    const auto [watch, changesMemory] = handlers[id];
    const Call call{data, watch->perThreadStream};
    if (call.entering()) nodeOfThisCall() = nullptr;
    if (changesMemory && call.entering()) hook().contexts.beginChange();
    watch->handle(call);
    if (changesMemory && !call.entering()) hook().contexts.endChange();
}

void onCallback(void* /*unused*/, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                const void* data) {
    if (!recording) return;
    const HiddenMemory hidden;  // the loader allocates this thread's variables on first use
    guarded([&] {
        if (domain == CUPTI_CB_DOMAIN_DRIVER_API) {
            onCall(id, *static_cast<const CUpti_CallbackData*>(data));
        } else if (domain == CUPTI_CB_DOMAIN_RESOURCE) {
            onResource(id, *static_cast<const CUpti_ResourceData*>(data));
        } else if (domain == CUPTI_CB_DOMAIN_STATE && id == CUPTI_CBID_STATE_FATAL_ERROR) {
            recording = false;
            noticeMissed("CUDA is no longer recorded: CUPTI stopped with " +
                         describe(static_cast<const CUpti_StateData*>(data)->notification.result));
        }
    });
}

// An older CUPTI refuses the calls that it does not know, which its driver does not have either.
void enableCallbacks() {
    const auto watchAll = [&](std::span<const Watch> calls, bool changeMemory) {
        for (const Watch& watch : calls) {
            handlers[watch.id] = {&watch, changeMemory};
            subscriber::enableCallback(CUPTI_CB_DOMAIN_DRIVER_API, watch.id);
        }
    };
    watchAll(memoryCalls(), true);
    watchAll(workCalls(), false);
    watchAll(graphCalls(), false);
    watchAll(lifetimeCalls(), false);
    for (const CUpti_CallbackIdResource id : kResourceCallbacks)
        subscriber::enableCallback(CUPTI_CB_DOMAIN_RESOURCE, id);
    subscriber::enableCallback(CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR);
}

// Returns why it could not, if so.
std::string subscribe() {
    if (driver().library.handle == nullptr) return "no driver (libcuda.so.1) is loaded";
    if (const char* const missing = driver().library.missing)
        return std::string("the driver is older than CUDA 12, and lacks ") + missing;
    if (cupti().library.handle == nullptr && !valueOf(kCuptiVariable).empty())
        return "TIDEMARK_CUPTI names a library that cannot be loaded: " +
               std::string(valueOf(kCuptiVariable));
    if (cupti().library.handle == nullptr)
        return "CUPTI (libcupti.so) was not found; set TIDEMARK_CUPTI to its path";
    if (const char* const missing = cupti().library.missing)
        return std::string("this version of CUPTI lacks ") + missing;

    const auto [result, holder] = subscriber::subscribe(onCallback);
    if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED && !holder.empty())
        return "CUPTI is in use by a tool that does not share it: " + holder;
    if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED)
        return "CUPTI is in use, probably by Nsight, cuda-gdb, compute-sanitizer, or the profiler "
               "of PyTorch or JAX";
    if (result != CUPTI_SUCCESS)
        return "CUPTI gave " + describe(result) +
               ", as it does with no GPU or with a driver that it does not support";
    enableCallbacks();
    return {};
}

void inject() {
    static std::atomic_flag injected;
    if (injected.test_and_set()) return;
    const HiddenMemory hidden;
    if (const std::string cause = subscribe(); !cause.empty())
        return noticeMissed("CUDA is not recorded: " + cause);
    hook().recordsWork = activity::start();
    // A forked child cannot use its parent's CUDA, and a flush there would wait for ever.
    pthread_atfork(nullptr, nullptr, [] { recording = false; });
    recording = true;
}

}  // namespace
}  // namespace tidemark::client::cuda

using namespace tidemark::client;
using namespace tidemark::client::cuda;

extern "C" {

// Always a success: the app must start, recorded or not.
[[gnu::visibility("default")]] int InitializeInjection() {
    const ErrnoGuard keepErrno;
    if (!isSwitchedOff(kCudaSwitch) && hasRecorder()) guarded(inject);
    return 1;
}

// With these, <tidemark/cuda.hpp> leaves to the hook what the hook records.
[[gnu::visibility("default")]] bool tidemark_cuda_records_memory() { return recording; }

[[gnu::visibility("default")]] bool tidemark_cuda_records_work() {
    return recording && hook().recordsWork;
}

[[gnu::visibility("default")]] void tidemark_cuda_set_label(tidemark_text label) {
    nextLabel() = {label.data, label.size};
}
}

// CUPTI for the simulated machine. Its buffers are walked by the toolkit's real CUPTI.
// SIMULATED_CUPTI_VERSION, SIMULATED_SUBSCRIBE, SIMULATED_SUBSCRIBE_V2 and SIMULATED_ENABLE choose
// its answers. From version 130300 it takes several subscribers, by the rules of CUPTI's manual.
#include <dlfcn.h>
#include <unistd.h>
#include <algorithm>
#include <utility>

#include "host_state.hpp"
#include "machine.hpp"
#include "sharing.hpp"

using namespace simulated;

namespace {

constexpr CUptiResult kInUse = CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;

CUptiResult chosenResult(const char* variable) {
    return static_cast<CUptiResult>(chosen(variable, CUPTI_SUCCESS));
}

template <class Function>
Function* fromRealCupti(const char* name) {
    static void* const real = dlopen(TIDEMARK_REAL_CUPTI, RTLD_LAZY | RTLD_LOCAL);
    if (real == nullptr) punish(dlerror());
    return reinterpret_cast<Function*>(dlsym(real, name));
}

pid_t subscribedProcess = 0;
decltype(cuptiActivityGetNextRecord)* realNextRecord = nullptr;
bool inSecondForm = false;
bool isShared = false;
const char* firstSubscriber = "";

CUpti_SubscriberHandle onlySubscriber() { return &machine().subscribers.front(); }

CUptiResult addSubscriber(CUpti_SubscriberHandle* handle, CUpti_CallbackFunc callback) {
    if (const CUptiResult result = chosenResult("SIMULATED_SUBSCRIBE")) return result;
    *handle = &machine().subscribers.at(machine().subscriberCount);
    (*handle)->callback = callback;
    if (machine().subscriberCount++ != 0) return CUPTI_SUCCESS;
    subscribedProcess = getpid();
    keepHostState();
    keepHostStateOnAThread();
    machine().cuptiSeesContext = keepHostState;
    realNextRecord =
        fromRealCupti<decltype(cuptiActivityGetNextRecord)>("cuptiActivityGetNextRecord");
    return CUPTI_SUCCESS;
}

CUptiResult enableActivity(CUpti_SubscriberHandle subscriber, CUpti_ActivityKind kind) {
    const std::scoped_lock lock(machine().mutex);
    const CUptiResult result = chosenResult("SIMULATED_ENABLE");
    if (result == CUPTI_SUCCESS) subscriber->activities.insert(kind);
    if (kind == CUPTI_ACTIVITY_KIND_DRIVER) machine().recordsCalls = true;
    return result;
}

CUpti_SubscriberHandle checked(CUpti_SubscriberHandle subscriber) {
    if (!inSecondForm) punish("a call of the second form from a subscriber of the first");
    if (subscriber == nullptr) punish("no subscriber");
    return subscriber;
}

void deliver(CUpti_Subscriber_st& subscriber) {
    std::unique_lock lock(machine().mutex);
    const std::vector<std::uint8_t> records = std::exchange(subscriber.records, {});
    const std::vector<std::size_t> ends = std::exchange(subscriber.recordEnds, {});
    lock.unlock();
    const InCallback inCallback;
    for (std::size_t done = 0, start = 0; done < ends.size();) {
        std::uint8_t* buffer = nullptr;
        std::size_t capacity = 0;
        std::size_t mostRecords = 0;
        subscriber.requestBuffer(&buffer, &capacity, &mostRecords);
        if (mostRecords == 0) punish("a buffer that a busy GPU would keep for long");
        if (reinterpret_cast<std::uintptr_t>(buffer) % 8 != 0) punish("a misaligned buffer");
        done = std::min(done + mostRecords, ends.size());
        const std::size_t bytes = ends[done - 1] - start;
        if (capacity < bytes) punish("too small a buffer");
        std::copy_n(&records[std::exchange(start, start + bytes)], bytes, buffer);
        subscriber.completeBuffer(buffer, capacity, bytes);
    }
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
CUptiResult cuptiGetVersion(std::uint32_t* version) {
    *version = chosen("SIMULATED_CUPTI_VERSION", CUPTI_API_VERSION);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetResultString(CUptiResult result, const char** name) {
    return fromRealCupti<decltype(cuptiGetResultString)>("cuptiGetResultString")(result, name);
}

CUptiResult cuptiEnableCallback(std::uint32_t /*enable*/, CUpti_SubscriberHandle subscriber,
                                CUpti_CallbackDomain domain, CUpti_CallbackId id) {
    if (!subscriber->enabled.insert({domain, id}).second) punish("a call that is watched twice");
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetDeviceId(CUcontext context, std::uint32_t* device) {
    *device = context->device;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetStreamIdEx(CUcontext context, CUstream stream, std::uint8_t perThread,
                               std::uint32_t* id) {
    if (stream == nullptr)
        stream = perThread != 0 ? &machine().perThreadStream : &machine().legacyStream;
    if (context != nullptr && stream->context != nullptr && stream->context != context)
        return CUPTI_ERROR_INVALID_STREAM;
    *id = stream->id;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushAll(std::uint32_t /*flags*/) {
    if (getpid() != subscribedProcess) punish("a flush in a forked child");
    requireRelaxedMode("a flush outside relaxed capture mode");
    for (int index = 0; index < machine().subscriberCount; ++index)
        deliver(machine().subscribers.at(index));
    ++machine().flushes;
    return CUPTI_SUCCESS;
}

// ---- The first form, which serves one subscriber ----

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle* handle, CUpti_CallbackFunc callback,
                           void* /*data*/) {
    return machine().subscriberCount != 0 ? kInUse : addSubscriber(handle, callback);
}

CUptiResult cuptiGetTimestamp(std::uint64_t* time) {
    if (inSecondForm) return kInUse;
    *time = gpuNow();
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete) {
    if (inSecondForm) return kInUse;
    onlySubscriber()->requestBuffer = request;
    onlySubscriber()->completeBuffer = [=](auto... buffer) { complete(nullptr, 0, buffer...); };
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
    return inSecondForm ? kInUse : enableActivity(onlySubscriber(), kind);
}

CUptiResult cuptiActivityGetNextRecord(std::uint8_t* buffer, std::size_t bytes,
                                       CUpti_Activity** record) {
    return inSecondForm ? kInUse : realNextRecord(buffer, bytes, record);
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext /*context*/, std::uint32_t /*stream*/,
                                              std::size_t* dropped) {
    if (inSecondForm) return kInUse;
    *dropped = onlySubscriber()->droppedRecords.exchange(0);
    return CUPTI_SUCCESS;
}

// ---- The second form ----

CUptiResult cuptiSubscribe_v2(CUpti_SubscriberHandle* handle, CUpti_CallbackFunc callback,
                              void* /*data*/, CUpti_SubscriberParams* given) {
    if (chosen("SIMULATED_CUPTI_VERSION", CUPTI_API_VERSION) < 130300 ||
        chosen("SIMULATED_DRIVER_VERSION", CUDA_VERSION) < 13030)
        punish("a subscriber of the second form before 13.3");
    if (given->structSize != sizeof(SharingParameters)) return CUPTI_ERROR_INVALID_PARAMETER;
    const bool shares = reinterpret_cast<SharingParameters*>(given)->allowMultipleSubscribers == 1;
    if (machine().subscriberCount != 0 && !(isShared && shares)) {
        std::snprintf(given->oldSubscriberName, given->oldSubscriberSize, "CUPTI for %s",
                      firstSubscriber);
        return kInUse;
    }
    if (const CUptiResult result = chosenResult("SIMULATED_SUBSCRIBE_V2")) return result;
    if (machine().subscriberCount == 0) {
        inSecondForm = true;
        isShared = shares;
        firstSubscriber = given->subscriberName;
    }
    return addSubscriber(handle, callback);
}

CUptiResult cuptiGetTimestamp_v2(CUpti_SubscriberHandle subscriber, std::uint64_t* time) {
    checked(subscriber);
    *time = gpuNow();
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks_v2(CUpti_SubscriberHandle subscriber,
                                              RequestBuffer request, CompleteBuffer complete) {
    checked(subscriber)->requestBuffer = [=](auto... buffer) { request(buffer..., nullptr); };
    subscriber->completeBuffer = [=](auto... buffer) { complete(buffer..., nullptr); };
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable_v2(CUpti_SubscriberHandle subscriber, CUpti_ActivityKind kind,
                                   void* /*configuration*/) {
    return enableActivity(checked(subscriber), kind);
}

CUptiResult cuptiActivityGetNextRecord_v2(CUpti_SubscriberHandle subscriber, std::uint8_t* buffer,
                                          std::size_t bytes, CUpti_Activity** record) {
    checked(subscriber);
    return realNextRecord(buffer, bytes, record);
}

CUptiResult cuptiActivityGetNumDroppedRecords_v2(CUpti_SubscriberHandle subscriber,
                                                 CUcontext /*context*/, std::uint32_t /*stream*/,
                                                 std::size_t* dropped) {
    *dropped = checked(subscriber)->droppedRecords.exchange(0);
    return CUPTI_SUCCESS;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

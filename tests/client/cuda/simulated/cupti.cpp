// CUPTI for the simulated machine. Its buffers are walked by the toolkit's real CUPTI.
// SIMULATED_CUPTI_VERSION, SIMULATED_SUBSCRIBE and SIMULATED_ENABLE choose its answers.
#include <dlfcn.h>
#include <unistd.h>
#include <algorithm>
#include <cstring>
#include <utility>

#include "host_state.hpp"
#include "machine.hpp"

using namespace simulated;

namespace {

unsigned chosen(const char* variable, unsigned otherwise) {
    const char* const value = std::getenv(variable);
    return value != nullptr ? std::strtoul(value, nullptr, 10) : otherwise;
}

template <class Function>
Function* fromRealCupti(const char* name) {
    static void* const real = dlopen(TIDEMARK_REAL_CUPTI, RTLD_LAZY | RTLD_LOCAL);
    if (real == nullptr) punish(dlerror());
    return reinterpret_cast<Function*>(dlsym(real, name));
}

pid_t subscribedProcess = 0;
decltype(cuptiActivityGetNextRecord)* realNextRecord = nullptr;

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
CUptiResult cuptiGetVersion(std::uint32_t* version) {
    *version = chosen("SIMULATED_CUPTI_VERSION", CUPTI_API_VERSION);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetResultString(CUptiResult result, const char** name) {
    return fromRealCupti<decltype(cuptiGetResultString)>("cuptiGetResultString")(result, name);
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle* /*handle*/, CUpti_CallbackFunc callback,
                           void* /*data*/) {
    const auto result = static_cast<CUptiResult>(chosen("SIMULATED_SUBSCRIBE", CUPTI_SUCCESS));
    if (result != CUPTI_SUCCESS) return result;
    machine().subscriber = callback;
    subscribedProcess = getpid();
    keepHostState();
    keepHostStateOnAThread();
    machine().cuptiSeesContext = keepHostState;
    realNextRecord =
        fromRealCupti<decltype(cuptiActivityGetNextRecord)>("cuptiActivityGetNextRecord");
    return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(std::uint32_t /*enable*/, CUpti_SubscriberHandle /*handle*/,
                                CUpti_CallbackDomain domain, CUpti_CallbackId id) {
    if (!machine().enabled.insert({domain, id}).second) punish("a call that is watched twice");
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetDeviceId(CUcontext context, std::uint32_t* device) {
    *device = context->device;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetStreamIdEx(CUcontext /*context*/, CUstream stream, std::uint8_t perThread,
                               std::uint32_t* id) {
    if (stream == nullptr)
        stream = perThread != 0 ? &machine().perThreadStream : &machine().legacyStream;
    *id = stream->id;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetTimestamp(std::uint64_t* time) {
    *time = gpuNow();
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete) {
    machine().requestBuffer = request;
    machine().completeBuffer = complete;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
    const auto result = static_cast<CUptiResult>(chosen("SIMULATED_ENABLE", CUPTI_SUCCESS));
    if (result == CUPTI_SUCCESS) machine().activities.insert(kind);
    return result;
}

CUptiResult cuptiActivityFlushAll(std::uint32_t /*flags*/) {
    if (getpid() != subscribedProcess) punish("a flush in a forked child");
    std::unique_lock lock(machine().mutex);
    const auto records = std::exchange(machine().records, {});
    lock.unlock();
    for (auto next = records.begin(); next != records.end();) {
        std::uint8_t* buffer = nullptr;
        std::size_t capacity = 0;
        std::size_t mostRecords = 0;
        machine().requestBuffer(&buffer, &capacity, &mostRecords);
        if (mostRecords == 0) punish("a buffer that a busy GPU would keep for long");
        std::size_t filled = 0;
        for (; next != records.end() && mostRecords > 0; ++next, --mostRecords) {
            if (capacity - filled < next->size()) punish("too small a buffer");
            std::memcpy(buffer + filled, next->data(), next->size());
            filled += next->size();
        }
        machine().completeBuffer(nullptr, 0, buffer, capacity, filled);
    }
    ++machine().flushes;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(std::uint8_t* buffer, std::size_t bytes,
                                       CUpti_Activity** record) {
    return realNextRecord(buffer, bytes, record);
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext /*context*/, std::uint32_t /*stream*/,
                                              std::size_t* dropped) {
    *dropped = machine().droppedRecords.exchange(0);
    return CUPTI_SUCCESS;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

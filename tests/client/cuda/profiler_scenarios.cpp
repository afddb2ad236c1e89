// Another profiler in the app, which uses CUPTI itself.
#include <cuda_runtime_api.h>

#include "scenarios.hpp"
#include "sharing.hpp"

using namespace simulated;

namespace {

CUpti_SubscriberHandle otherProfiler = nullptr;
std::atomic<int> callsItSaw = 0;
std::atomic<int> kernelsItSaw = 0;

void countCall(void* /*data*/, CUpti_CallbackDomain /*domain*/, CUpti_CallbackId /*id*/,
               const void* /*call*/) {
    ++callsItSaw;
}

CUptiResult subscribeInSecondForm(bool shares) {
    std::array<char, 100> holder{};
    SharingParameters parameters{sizeof parameters, "Other", holder.data(), holder.size(), shares};
    const CUptiResult result = cuptiSubscribe_v2(
        &otherProfiler, countCall, nullptr, reinterpret_cast<CUpti_SubscriberParams*>(&parameters));
    if (result != CUPTI_SUCCESS) return result;
    cuptiEnableCallback(1, otherProfiler, CUPTI_CB_DOMAIN_DRIVER_API,
                        CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel);
    cuptiActivityRegisterCallbacks_v2(
        otherProfiler,
        [](std::uint8_t** buffer, std::size_t* bytes, std::size_t* maxRecords, void* /*more*/) {
            *buffer = new std::uint8_t[*bytes = 4096];
            *maxRecords = 2;
        },
        [](std::uint8_t* buffer, std::size_t /*bytes*/, std::size_t filled, void* /*more*/) {
            for (CUpti_Activity* record = nullptr;
                 cuptiActivityGetNextRecord_v2(otherProfiler, buffer, filled, &record) ==
                 CUPTI_SUCCESS;)
                ++kernelsItSaw;
            delete[] buffer;
        });
    return cuptiActivityEnable_v2(otherProfiler, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, nullptr);
}

void launchThreeKernels() {
    static CUfunc_st kernel{"kernel", {{0, 8}}};
    useDevice(0);
    allocateAt(at(1));
    for (int count = 0; count < 3; ++count) launch(&kernel, &machine().legacyStream, at(1));
}

}  // namespace

// With `number` set, the other profiler comes first.
SCENARIO(sharesCupti) {
    if (number == 0) startDriver();
    tell("result", subscribeInSecondForm(true));
    launchThreeKernels();
    awaitRound();
    tell("calls", callsItSaw);
    tell("kernels", kernelsItSaw);
}

SCENARIO(keepsCuptiToItself) {
    subscribeInSecondForm(false);
    launchThreeKernels();
}

// It goes on although it is refused, as some versions of PyTorch's do.
SCENARIO(profilerOfTheFirstForm) {
    startDriver();
    tell("result", cuptiSubscribe(&otherProfiler, countCall, nullptr));
    tell("buffers", cuptiActivityRegisterCallbacks(nullptr, nullptr));
    launchThreeKernels();
}

// Each `number` is an offence, for which the simulated machine must end the process.
SCENARIO(carelessProfiler) {
    static const std::uint64_t offence = number;
    const auto offend = [](auto... /*any*/) {
        int version = 0;
        void* block = nullptr;
        if (offence == 1)
            cudaMalloc(&block, 1);
        else
            cuDriverGetVersion(&version);
    };
    cuptiSubscribe(&otherProfiler, offend, nullptr);
    cuptiActivityRegisterCallbacks(offend, offend);
    cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
    if (offence < 2)
        cuptiEnableCallback(1, otherProfiler, CUPTI_CB_DOMAIN_DRIVER_API,
                            CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel);
    if (offence == 2)
        cuptiEnableCallback(1, otherProfiler, CUPTI_CB_DOMAIN_RESOURCE,
                            CUPTI_CBID_RESOURCE_CONTEXT_CREATED);
    launchThreeKernels();
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    if (offence == 3) cuThreadExchangeStreamCaptureMode(&mode);
    if (offence >= 3) cuptiActivityFlushAll(0);
}

#include "client/cuda/subscriber.hpp"

#include <array>
#include <cstddef>
#include <optional>

#include "client/cuda/driver.hpp"

namespace tidemark::client::cuda::subscriber {
namespace {

// CUPTI 13.2 has some of the calls, as a beta.
constexpr std::uint32_t kFirstSharingCupti = 130300;
constexpr int kFirstSharingDriver = 13030;

// CUpti_SubscriberParams. It and the calls below are declared here, since the app's CUPTI may be
// newer than the headers that Tidemark is built with.
struct SubscriberParameters {
    std::size_t structSize = sizeof(SubscriberParameters);
    const char* subscriberName = "Tidemark";
    char* oldSubscriberName = nullptr;
    std::size_t oldSubscriberSize = 0;
    std::uint8_t allowMultipleSubscribers = 1;
    std::array<std::uint8_t, 7> padding{};
};

#if CUPTI_API_VERSION >= 130200
static_assert(offsetof(SubscriberParameters, allowMultipleSubscribers) ==
              offsetof(CUpti_SubscriberParams, allowMultipleSubscribers));
#endif

struct SharingCalls {
    using Handle = CUpti_SubscriberHandle;
    using Lend = void (*)(std::uint8_t** buffer, std::size_t* bytes, std::size_t* maxRecords,
                          void* information);
    using Take = void (*)(std::uint8_t* buffer, std::size_t bytes, std::size_t filledBytes,
                          void* information);

    template <class... Parameters>
    struct Function {
        Function(Library& from, const char* name)
            : call(reinterpret_cast<decltype(call)>(from.require(name))) {}
        CUptiResult (*call)(Parameters...);
    };

    Library library;
    Function<Handle*, CUpti_CallbackFunc, void*, SubscriberParameters*> subscribe{
        library, "cuptiSubscribe_v2"};
    Function<Handle, Lend, Take> registerBuffers{library, "cuptiActivityRegisterCallbacks_v2"};
    Function<Handle, CUpti_ActivityKind, void*> enableActivity{library, "cuptiActivityEnable_v2"};
    Function<Handle, std::uint8_t*, std::size_t, CUpti_Activity**> nextRecord{
        library, "cuptiActivityGetNextRecord_v2"};
    Function<Handle, CUcontext, std::uint32_t, std::size_t*> droppedRecords{
        library, "cuptiActivityGetNumDroppedRecords_v2"};
    Function<Handle, std::uint64_t*> timestamp{library, "cuptiGetTimestamp_v2"};
};

constinit CUpti_SubscriberHandle handle = nullptr;
constinit std::optional<SharingCalls> sharing;  // if the subscription is in the second form
constinit CUpti_BuffersCallbackRequestFunc lendOurs = nullptr;
constinit TakeBuffer takeOurs = nullptr;

std::optional<SharingCalls> findSharingCalls() {
    if (cuptiVersion() < kFirstSharingCupti || driverVersion() < kFirstSharingDriver) return {};
    const SharingCalls calls{{cupti().library.handle}};
    return calls.library.missing == nullptr ? std::optional(calls) : std::nullopt;
}

}  // namespace

Outcome subscribe(CUpti_CallbackFunc callback) {
    std::array<char, 256> holder{};
    if (const std::optional<SharingCalls> calls = findSharingCalls()) {
        SubscriberParameters parameters{.oldSubscriberName = holder.data(),
                                        .oldSubscriberSize = holder.size() - 1};
        if (calls->subscribe.call(&handle, callback, nullptr, &parameters) == CUPTI_SUCCESS) {
            sharing = calls;
            return {};
        }
    }
    // Also where sharing is refused, as it is with CUPTI's static library.
    return {cupti().cuptiSubscribe(&handle, callback, nullptr), holder.data()};
}

void enableCallback(CUpti_CallbackDomain domain, CUpti_CallbackId id) {
    cupti().cuptiEnableCallback(1, handle, domain, id);
}

CUptiResult registerBuffers(CUpti_BuffersCallbackRequestFunc lend, TakeBuffer take) {
    lendOurs = lend;
    takeOurs = take;
    if (!sharing)
        return cupti().cuptiActivityRegisterCallbacks(
            lend, [](CUcontext /*context*/, std::uint32_t /*stream*/, std::uint8_t* buffer,
                     std::size_t /*bytes*/, std::size_t filled) { takeOurs(buffer, filled); });
    return sharing->registerBuffers.call(
        handle,
        [](std::uint8_t** buffer, std::size_t* bytes, std::size_t* maxRecords,
           void* /*information*/) { lendOurs(buffer, bytes, maxRecords); },
        [](std::uint8_t* buffer, std::size_t /*bytes*/, std::size_t filled, void* /*information*/) {
            takeOurs(buffer, filled);
        });
}

CUptiResult enableActivity(CUpti_ActivityKind kind) {
    return sharing ? sharing->enableActivity.call(handle, kind, nullptr)
                   : cupti().cuptiActivityEnable(kind);
}

bool nextRecord(std::uint8_t* buffer, std::size_t filledBytes, CUpti_Activity*& record) {
    return (sharing ? sharing->nextRecord.call(handle, buffer, filledBytes, &record)
                    : cupti().cuptiActivityGetNextRecord(buffer, filledBytes, &record)) ==
           CUPTI_SUCCESS;
}

std::size_t droppedRecords() {
    std::size_t count = 0;
    if (sharing)
        sharing->droppedRecords.call(handle, nullptr, 0, &count);
    else
        cupti().cuptiActivityGetNumDroppedRecords(nullptr, 0, &count);
    return count;
}

std::uint64_t timestamp() {
    std::uint64_t time = 0;
    const CUptiResult result =
        sharing ? sharing->timestamp.call(handle, &time) : cupti().cuptiGetTimestamp(&time);
    return result == CUPTI_SUCCESS ? time : 0;
}

}  // namespace tidemark::client::cuda::subscriber

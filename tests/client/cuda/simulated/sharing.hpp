// What CUPTI 13.3 adds for several subscribers, which the headers of 13.0 and 13.1 lack.
#pragma once

#include <cupti.h>

#include <cstdint>

// CUpti_SubscriberParams, as far as 13.3 has it.
struct SharingParameters {
    std::size_t structSize;
    const char* subscriberName;
    char* oldSubscriberName;
    std::size_t oldSubscriberSize;
    std::uint8_t allowMultipleSubscribers;
};

using RequestBuffer = void (*)(std::uint8_t** buffer, std::size_t* bytes, std::size_t* maxRecords,
                               void* information);
using CompleteBuffer = void (*)(std::uint8_t* buffer, std::size_t bytes, std::size_t filledBytes,
                                void* information);

extern "C" {
CUptiResult cuptiGetTimestamp_v2(CUpti_SubscriberHandle subscriber, std::uint64_t* time);
CUptiResult cuptiActivityRegisterCallbacks_v2(CUpti_SubscriberHandle subscriber,
                                              RequestBuffer request, CompleteBuffer complete);
CUptiResult cuptiActivityEnable_v2(CUpti_SubscriberHandle subscriber, CUpti_ActivityKind kind,
                                   void* configuration);
CUptiResult cuptiActivityGetNextRecord_v2(CUpti_SubscriberHandle subscriber, std::uint8_t* buffer,
                                          std::size_t bytes, CUpti_Activity** record);
CUptiResult cuptiActivityGetNumDroppedRecords_v2(CUpti_SubscriberHandle subscriber,
                                                 CUcontext context, std::uint32_t stream,
                                                 std::size_t* dropped);
}

// The hook's subscription to CUPTI. From 13.3 on, several tools can subscribe at once, if all of
// them use the second form of CUPTI's calls. The two forms cannot be mixed, and this hides which is
// in use.
#pragma once

#include "client/cuda/cupti.hpp"

namespace tidemark::client::cuda::subscriber {

struct Outcome {
    CUptiResult result = CUPTI_SUCCESS;
    std::string holder;  // the tool that has CUPTI already, if CUPTI names it
};

Outcome subscribe(CUpti_CallbackFunc callback);
void enableCallback(CUpti_CallbackDomain domain, CUpti_CallbackId id);

using TakeBuffer = void (*)(std::uint8_t* buffer, std::size_t filledBytes);
CUptiResult registerBuffers(CUpti_BuffersCallbackRequestFunc lend, TakeBuffer take);
CUptiResult enableActivity(CUpti_ActivityKind kind);

// Steps to the first record if `record` is null. Returns false after the last.
bool nextRecord(std::uint8_t* buffer, std::size_t filledBytes, CUpti_Activity*& record);
// Since it was last asked.
std::size_t droppedRecords();
// On the clock of the records, or 0.
std::uint64_t timestamp();

}  // namespace tidemark::client::cuda::subscriber

// The copy of CUPTI that the hook uses, which is found at run time.
#pragma once

#include <cupti.h>

#include <string>

#include "client/injected/library.hpp"

namespace tidemark::client::cuda {

struct Cupti {
    Library library;
    TIDEMARK_REQUIRED(cuptiActivityEnable);
    TIDEMARK_REQUIRED(cuptiActivityFlushAll);
    TIDEMARK_REQUIRED(cuptiActivityGetNextRecord);
    TIDEMARK_REQUIRED(cuptiActivityGetNumDroppedRecords);
    TIDEMARK_REQUIRED(cuptiActivityRegisterCallbacks);
    TIDEMARK_REQUIRED(cuptiEnableCallback);
    TIDEMARK_REQUIRED(cuptiGetDeviceId);
    TIDEMARK_REQUIRED(cuptiGetResultString);
    TIDEMARK_REQUIRED(cuptiGetStreamIdEx);
    TIDEMARK_REQUIRED(cuptiGetTimestamp);
    TIDEMARK_REQUIRED(cuptiGetVersion);
    TIDEMARK_REQUIRED(cuptiSubscribe);
};

inline constexpr const char* kCuptiVariable = "TIDEMARK_CUPTI";

// The copy that the variable names, or else the app's, or else one that suits the driver. Its
// handle is null if there is none.
const Cupti& cupti();

// As CUPTI_API_VERSION gives it.
std::uint32_t cuptiVersion();

// Such as "CUPTI_ERROR_UNKNOWN (999)".
std::string describe(CUptiResult result);

}  // namespace tidemark::client::cuda

#pragma once

#include <cstdlib>
#include <string_view>

namespace tidemark::client {

inline constexpr const char* kCudaSwitch = "TIDEMARK_CUDA";
inline constexpr const char* kNvtxSwitch = "TIDEMARK_NVTX";

inline std::string_view valueOf(const char* variable) {
    const char* const value = secure_getenv(variable);
    return value != nullptr ? value : "";
}

inline bool isSwitchedOff(const char* variable) {
    return valueOf(variable) == "0" || valueOf(variable) == "off";
}

}  // namespace tidemark::client

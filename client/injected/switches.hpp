// The environment variables that switch the CUDA and NVTX hooks on and off. It needs libc alone.
#pragma once

#include <sys/stat.h>
#include <array>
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

// Without loading it. A relative name is found from the folder and the search path that the app has
// when it starts CUDA, so there the form of the name has to do.
inline bool namesLibrary(const char* value) {
    const std::string_view name = value;
    const auto has = [&](std::string_view part) { return name.find(part) != name.npos; };
    if (has(".so") && (!name.starts_with('/') || has("$"))) return true;
    struct stat file {};
    return has("/") && stat(value, &file) == 0 && S_ISREG(file.st_mode) && file.st_size != 0;
}

// A hook, and the variable from which NVIDIA's code loads it.
struct Injection {
    const char* variable = nullptr;
    const char* library = nullptr;
    const char* ownSwitch = nullptr;

    bool isUnset() const { return std::getenv(variable) == nullptr; }

    // People set a value such as "none" to keep out a monitor that their site injects everywhere,
    // so that a profiler can have CUPTI. With the hook in its place, that monitor still stays out.
    bool hasPlaceholder() const {
        const char* const value = std::getenv(variable);
        return value != nullptr && !namesLibrary(value);
    }

    // A variable that names a library belongs to another tool.
    bool isWanted() const { return !isSwitchedOff(ownSwitch) && (isUnset() || hasPlaceholder()); }
};

inline constexpr Injection kCudaInjection{"CUDA_INJECTION64_PATH", "libtidemark-cuda.so",
                                          kCudaSwitch};
inline constexpr Injection kNvtxInjection{"NVTX_INJECTION64_PATH", "libtidemark-nvtx.so",
                                          kNvtxSwitch};
inline constexpr std::array kInjections{kCudaInjection, kNvtxInjection};

}  // namespace tidemark::client

// The part of PyTorch's libc10 that tells its profiler about memory, by its binary interface.
#pragma once

#include <cstddef>
#include <cstdint>

// Macros, since they also name the hooks' symbols.
#define TIDEMARK_C10_IS_ENABLED "_ZN3c1022memoryProfilingEnabledEv"
#define TIDEMARK_C10_REPORT_USAGE "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"
#define TIDEMARK_C10_REPORT_FAILURE "_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE"
#define TIDEMARK_C10_CPU_NEW "_ZN3c1025ProfiledCPUMemoryReporter3NewEPvm"
#define TIDEMARK_C10_CPU_DELETE "_ZN3c1025ProfiledCPUMemoryReporter6DeleteEPv"

namespace tidemark::client::torch {

struct Device {
    enum class Type : std::int8_t { Cpu, Cuda };
    Type type;
    std::int8_t index;
};

struct RealFunctions {
    bool (*isEnabled)();
    // `bytes` is negative for a free.
    void (*reportUsage)(void* block, std::int64_t bytes, std::size_t allocated,
                        std::size_t reserved, Device device);
    void (*reportFailure)(std::int64_t bytes, std::size_t allocated, std::size_t reserved,
                          Device device);
    void (*cpuNew)(void* reporter, void* block, std::size_t bytes);
    void (*cpuDelete)(void* reporter, void* block);
};

// PyTorch's own, as seen from the binary that holds `caller`. One that is missing is null.
const RealFunctions& realFunctions(const void* caller);
// For an attached process, where whoever writes the jumps fills them in.
const RealFunctions& realFunctionsOfRedirections();

// A new recording needs the pools declared again.
void forgetPools();

}  // namespace tidemark::client::torch

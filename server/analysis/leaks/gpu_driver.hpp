// Tells the host memory that NVIDIA's driver, CUDA runtime and CUPTI allocate for themselves. They
// hand none of it over for the program to free, so it is neither a leak nor the program's growth.
#pragma once

#include "server/query/stack_memo.hpp"

namespace tidemark::server {

inline constexpr std::string_view kGpuDriver = "NVIDIA's driver";

// Who asked for memory, as far as the frames of one code address tell.
enum class Asker : std::uint8_t { Caller, GpuDriver, Program };
Asker askerAmong(const std::vector<SourceFrame>& frames);

class GpuDriverSites {
public:
    explicit GpuDriverSites(const Capture& capture);

    bool has(const Site& site) {
        return hostPools_[site.pool] && askerOf_(site.stack) == Asker::GpuDriver;
    }

private:
    std::vector<bool> hostPools_;  // by id
    InnermostValue<Asker> askerOf_;
};

}  // namespace tidemark::server

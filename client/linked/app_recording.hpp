// In the collector process: the capture of one process of an app that links the client.
#pragma once

#include <functional>

#include "client/collector/shared_memory.hpp"
#include "client/outputs/settings.hpp"

namespace tidemark::client {

struct ArrivedProcess {
    int link;  // its Hello has been read
    std::uint32_t pid;
    std::uint32_t forkedFrom;
};

// Calls `onStarted` once the outputs are open, and returns when the process is gone. It throws only
// if the process has not been given its buffers.
void recordProcess(const ArrivedProcess& arrived, const Settings& settings,
                   const SharedMemory& family, const std::function<void()>& onStarted);

}  // namespace tidemark::client

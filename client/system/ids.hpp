// The caller's process and thread ids, or 0 where a seccomp filter forbids asking.
#pragma once

#include <unistd.h>

#include "client/system/permits.hpp"

namespace tidemark::client {

inline pid_t processIdIfAllowed() {
    const Permit permit(need::kIds);
    return permit ? getpid() : 0;
}

inline pid_t threadIdIfAllowed() {
    const Permit permit(need::kIds);
    return permit ? gettid() : 0;
}

}  // namespace tidemark::client

// How a process has ended that is not this one's child.
#pragma once

#include <sys/types.h>
#include <optional>

namespace tidemark::server {

// As waitpid() gives it. Nothing if its parent has reaped it already, on Linux before 6.15.
std::optional<int> waitStatusOfOther(pid_t pid, int pidDescriptor);

}  // namespace tidemark::server

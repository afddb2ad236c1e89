// How a process has ended that is not this one's child.
#pragma once

#include <sys/types.h>
#include <cstdint>
#include <optional>

namespace tidemark::server {

// As waitpid() gives it. Nothing if its parent has reaped it already, on Linux before 6.15.
std::optional<int> waitStatusOfOther(pid_t pid, int pidDescriptor);

// The highest RSS of a child that has ended and is not reaped yet; 0 if that cannot be told.
std::uint64_t peakResidentOfZombie(pid_t child);

}  // namespace tidemark::server

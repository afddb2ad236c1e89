// How a process has ended, found without reaping it.
#pragma once

#include <sys/types.h>
#include <csignal>
#include <cstdint>
#include <optional>

namespace tidemark::server {

// As waitpid() gives it. Nothing if its parent has reaped it already, on Linux before 6.15.
std::optional<int> waitStatusOf(pid_t pid, int pidDescriptor);
int waitStatusIn(const siginfo_t& end);

// The highest RSS of a child that has ended and is not reaped yet; 0 if that cannot be told.
std::uint64_t peakResidentOfZombie(pid_t child);

}  // namespace tidemark::server

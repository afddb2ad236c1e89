// What the collector learns about the app from Linux's /proc.
#pragma once

#include <string>

#include "protocol/records.hpp"

namespace tidemark::client::procfs {

// Fills in the pid, name, command line and host.
protocol::Process describe(std::uint32_t pid);

// Empty if the thread is gone.
std::string threadName(std::uint32_t pid, std::uint64_t systemId);

// The absolute path of a binary, given its name as the process's loader has it.
std::string binaryPath(std::uint32_t pid, std::string_view loaderName);

// Not counting a main thread that has ended.
std::size_t runningThreads(std::uint32_t pid);

}  // namespace tidemark::client::procfs

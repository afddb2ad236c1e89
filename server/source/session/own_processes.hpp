// Lists this user's running processes, from which one can be chosen to attach to.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace tidemark::server {

struct OwnProcess {
    std::uint32_t pid = 0;
    std::string name;
    std::string commandLine;
    std::uint64_t residentBytes = 0;
};

// The largest comes first. The calling process and the kernel's threads are left out.
std::vector<OwnProcess> ownProcesses();
// 0 once the process is gone.
std::uint64_t residentBytesOf(std::uint32_t pid);

}  // namespace tidemark::server

// Names a process so that people can tell it from the others of its job.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace tidemark::server {

// The strings of /proc/PID/cmdline or /proc/PID/environ.
std::vector<std::string> wordsOfProcess(std::uint32_t pid, const char* entry);

// "cc1plus", "python3 train.py", "nginx: worker process" or "python3 train.py (pt_data_worker)".
// `threadName` is the kernel's name for the process.
std::string nameForPeople(const std::vector<std::string>& arguments, const std::string& threadName,
                          const std::string& executable);
// Empty once the process is gone.
std::string nameForPeople(std::uint32_t pid);

}  // namespace tidemark::server

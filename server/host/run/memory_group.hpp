// The control group that limits a process's memory, in version 1 or 2 of Linux's cgroups.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace tidemark::server {

// Each `root` is put before every path that is read. It is empty except in tests.
class MemoryGroup {
public:
    // `membership` is what membershipOf() gave. If the group is not mounted, nothing is known of
    // it.
    explicit MemoryGroup(const std::string& membership, const std::string& root = "");

    // The text of /proc/PID/cgroup; empty once the process is gone.
    static std::string membershipOf(std::uint32_t pid, const std::string& root = "");

    // The lowest limit of the group and those above it; 0 if there is none.
    std::uint64_t limitBytes() const;
    // How many of the group's processes the OOM killer has ended, if the kernel tells.
    std::optional<std::uint64_t> oomKills() const;

private:
    std::string mount_;  // empty if there is none
    std::string path_;   // within the mount: empty, or with a slash before each name
    bool isVersion1_ = false;
};

// How many processes the OOM killer has ended since the machine started.
std::optional<std::uint64_t> oomKillsOfMachine(const std::string& root = "");

}  // namespace tidemark::server

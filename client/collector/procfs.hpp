// What the collector learns about the app from Linux's /proc.
#pragma once

#include <sys/types.h>
#include <string>
#include <vector>

#include "protocol/records.hpp"

namespace tidemark::client::procfs {

// A whole file, less its last newline or NUL. Empty if it cannot be read.
std::string readFile(const std::string& path);

// The program's name in a first argument. A server may have put a title there, such as
// "nginx: master process /usr/sbin/nginx".
std::string programIn(const std::string& firstArgument, const std::string& executable);

// Fills in the pid, name, command line and host.
protocol::Process describe(std::uint32_t pid);

// Empty if the thread is gone.
std::string threadName(std::uint32_t pid, std::uint64_t systemId);

// Empty once the process is gone.
std::string executable(std::uint32_t pid);

// Makes absolute paths of the names that a process's loader has for its binaries. It still answers
// once the process is gone.
class BinaryPaths {
public:
    explicit BinaryPaths(std::uint32_t pid);
    std::string of(std::string_view loaderName);

private:
    std::uint32_t pid_;
    std::string executable_;
    std::string folder_;
};

struct Resident {
    std::uint64_t anonymousBytes = 0;
    std::uint64_t fileBytes = 0;
    std::uint64_t sharedBytes = 0;
    std::uint64_t peakBytes = 0;  // of their sum
    std::uint64_t swapBytes = 0;
    std::uint32_t thread = 0;  // one that has not ended, so that /proc shows the memory under it

    std::uint64_t total() const { return anonymousBytes + fileBytes + sharedBytes; }
};

// Zeros once the process is gone.
Resident resident(std::uint32_t pid);
std::uint64_t minorFaults(std::uint32_t pid);
bool hasReapedChildren(std::uint32_t pid);

// Counters that tell cheaply whether a process's pages may have changed.
struct Activity {
    std::int64_t faults = 0;
    std::int64_t residentBytes = 0;
    std::int64_t cpuNs = 0;
    std::int64_t startTicks = 0;
    bool isForkedCopy = false;  // it has not called exec since it was forked
};

// Zeros once the process is gone.
Activity activity(std::uint32_t pid);

// A mapping as the kernel sees it, which may join several of the program's.
struct Area {
    std::uint64_t start = 0;
    std::uint64_t end = 0;
    std::uint64_t lazyFreeBytes = 0;  // given back with MADV_FREE, and not written to since
};

// It takes the kernel about 10 ms for each resident GiB.
std::vector<Area> areas(std::uint32_t pid);

// How many seccomp filters the process is under.
std::uint64_t seccompFilters(std::uint32_t pid);

std::uint32_t parentOf(std::uint32_t pid);
// None if the kernel was built without CONFIG_PROC_CHILDREN.
std::vector<std::uint32_t> children(std::uint32_t pid);

// The effective ones. Those of a process that is gone are the user nobody's.
struct Credentials {
    uid_t user = 65534;
    gid_t group = 65534;
    std::vector<gid_t> groups;
};
Credentials credentials(std::uint32_t pid);

// Whether it has another root folder or other mounts than this process.
bool hasOwnViewOfFiles(std::uint32_t pid);

// Whether a signal that asks it to end, such as Ctrl-C's, waits for it to unblock signals.
bool isAskedToEnd(std::uint32_t pid);

// When it was forked; exec does not change this.
std::int64_t startUnixNs(std::uint32_t pid);

}  // namespace tidemark::client::procfs

// Finds out whether a process can be attached to. Each Error names the cause and the remedy, in
// words that can follow "cannot attach to the process: ".
#pragma once

#include "server/host/attach/target.hpp"

namespace tidemark::server {

// What decides whether one process may trace another.
struct TraceRights {
    std::optional<int> yamaScope;  // nothing if the kernel has no Yama
    bool hasCapability = false;    // CAP_SYS_PTRACE
    bool isSameUser = false;
    bool isDumpable = true;
};

// For a process that could not be traced.
std::string whyNotTraceable(const TraceRights& rights);

// Opens the process, and checks all that can be told without stopping it.
Target openTarget(std::uint32_t pid);

// Checks that nothing else traces it, and that its seccomp filters let it load and start the
// recorder. It sets Target::forbidden. `needsMemoryFile` says that it will call memfd_create.
void checkMayBeStopped(Target& target, bool needsMemoryFile);

[[noreturn]] void throwTargetIsGone();

// As a mask, with signal 1 in the lowest bit.
std::uint64_t caughtSignalsOf(std::uint32_t thread);

}  // namespace tidemark::server

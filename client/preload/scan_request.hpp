// The program's end of the scan channel; see rings/scan_channel.hpp.
#pragma once

#include "client/rings/scan_channel.hpp"

namespace tidemark::client {

// For a constructor, in a process that is to be scanned at its end.
void prepareScanRequests();

// False if that is not known, as before prepareScanRequests().
bool hasOneThread();

// Waits until `tidemark run` has read the process's memory, or has declined to. It may be called
// from a signal handler, and does nothing in a process that is not recorded. After ProcessEnds, the
// thread's signals stay blocked, so that the wait does not change how the process ends.
void askForScan(ScanCause cause, const ThreadPosition& position);

// The position of the caller itself, whose frame must outlive the scan.
[[gnu::always_inline]] inline ThreadPosition positionHere() {
    ThreadPosition position{};
    asm volatile(
        "mov %%rbx, 24(%0); mov %%rbp, 48(%0); mov %%rsp, 56(%0); mov %%r12, 96(%0);"
        "mov %%r13, 104(%0); mov %%r14, 112(%0); mov %%r15, 120(%0);"
        "lea 0(%%rip), %%rcx; mov %%rcx, 128(%0)"
        :
        : "a"(position.registers.data())
        : "rcx", "memory");
    return position;
}

}  // namespace tidemark::client

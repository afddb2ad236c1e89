// Stops all threads of a process with ptrace, for as long as the object lives.
#pragma once

#include <array>
#include <functional>
#include <future>
#include <thread>
#include <vector>

namespace tidemark::server {

// The kernel's codes for a system call that a stop has interrupted, and that will go on.
namespace restart {
inline constexpr long kUnlessHandlerForbids = -512;
inline constexpr long kAlways = -513;
inline constexpr long kUnlessHandled = -514;
inline constexpr long kResumeUnlessHandled = -516;  // through restart_syscall
}  // namespace restart

struct ThreadRegisters {
    std::uint32_t id = 0;
    std::uint64_t threadPointer = 0;
    std::array<std::uint64_t, 17> general{};  // in DWARF's order
    std::vector<std::uint64_t> vectors;
};

class StoppedProcess {
public:
    // Throws ScanFailure. Unless it `mayResumeWaits`, which takes a system call that a seccomp
    // filter can forbid, a thread's timed wait begins again after the stop.
    StoppedProcess(std::uint32_t pid, bool mayResumeWaits);
    StoppedProcess(const StoppedProcess&) = delete;
    ~StoppedProcess();

    // Never empty. A main thread that has ended is left out.
    const std::vector<ThreadRegisters>& threads() const { return threads_; }

private:
    std::promise<void> release_;
    // The tracer is a thread of its own. When it ends, the kernel lets go of whatever it still
    // holds, such as a thread that was killed meanwhile.
    std::jthread tracer_;
    std::vector<ThreadRegisters> threads_;
};

// The same for the length of a call. `work` runs on the tracer's thread, so it may use ptrace on
// the threads. It throws what `work` throws.
void whileStopped(std::uint32_t pid, bool mayResumeWaits,
                  const std::function<void(const std::vector<ThreadRegisters>&)>& work);

}  // namespace tidemark::server

// Tells from a stopped thread's stack what it is in the middle of, and so what it may be made to
// do.
#pragma once

#include <sys/user.h>

#include "server/host/attach/target.hpp"
#include "server/host/scan/stopped_process.hpp"

namespace tidemark::server {

CallStack unwind(const Target& target, const ThreadRegisters& thread);

bool isInInterruptedCall(const user_regs_struct& registers);

// Finds the threads that may call malloc and dlopen from where they stand. Such a thread is not in
// an allocator, the loader or a signal handler. If it is in the C library, it waits there or is in
// a function like memcpy, so it holds none of that library's locks.
class SafePoints {
public:
    enum class Verdict : std::uint8_t {
        Unsafe,
        Likely,  // nothing speaks against it, but its outer frames have no unwind tables
        Safe,
    };

    // As of the target's last refresh.
    explicit SafePoints(const Target& target);

    Verdict judge(const ThreadRegisters& thread, const user_regs_struct& registers) const;

private:
    void addAllocatorsOf(const TargetBinary& binary);
    void addGlibcsAllocator();
    bool isSafeInLibc(const CallStack& stack, std::size_t frames,
                      const user_regs_struct& registers) const;

    const Target& target_;
    AddressSpan libc_;
    AddressSpan aroundMalloc_;  // in the C library; it has the functions without symbols too
    std::vector<AddressSpan> unsafeCode_;
    bool hasHiddenAllocator_ = false;  // somewhere in the executable's code
};

}  // namespace tidemark::server

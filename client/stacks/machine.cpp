#include "client/stacks/machine.hpp"

#include <linux/futex.h>
#include <pthread.h>

#include <atomic>
#include <cerrno>

#include "client/stacks/peek.hpp"
#include "client/system/ids.hpp"
#include "client/system/raw_call.hpp"

// NOLINTNEXTLINE(bugprone-reserved-identifier): glibc exports it, but declares it in no header.
extern "C" void* __libc_stack_end;

namespace tidemark::client {
namespace {

constinit std::atomic<pthread_t> initialThread{0};

// Runs at load too, since after a fork any thread's id equals the process's.
[[gnu::constructor]] void noteInitialThread() {
    if (initialThread.load(std::memory_order_relaxed) != 0) return;
    if (const pid_t thread = threadIdIfAllowed(); thread != 0 && thread == processIdIfAllowed())
        initialThread.store(pthread_self(), std::memory_order_relaxed);
}

// The kernel compares the word before it would wait.
bool isReadableByFutex(std::uintptr_t address) {
    constexpr int kUnlikelyValue = 0x5ca1ab1e;
    const timespec noWait{};
    return rawCall(SYS_futex, address / 4 * 4, FUTEX_WAIT_PRIVATE, kUnlikelyValue, &noWait) !=
           -EFAULT;
}

// Linux keeps at least 128 MiB below the top of the first thread's stack free of other mappings.
bool isInUseOnInitialStack(std::uintptr_t address) {
    constexpr std::uintptr_t kStackAlone = 64 << 20;
    const auto here = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
    const auto top = reinterpret_cast<std::uintptr_t>(__libc_stack_end);
    return top - here < kStackAlone && address >= pageOf(here) && address <= top;
}

// The length of `call r/m64`, given the two bytes after its opcode; 0 for another instruction.
unsigned indirectCallLength(std::uint8_t modRm, std::uint8_t sib) {
    const unsigned mode = modRm >> 6;
    const unsigned base = modRm & 7;
    if ((modRm >> 3 & 7) != 2) return 0;
    if (mode == 3) return 2;
    const unsigned length = base == 4 ? 3 : 2;
    if (mode == 1) return length + 1;
    const bool absolute = base == 5 || (base == 4 && (sib & 7) == 5);
    return mode == 2 || absolute ? length + 4 : length;
}

}  // namespace

bool isReadable(std::uintptr_t address) {
    // The kernel copies the signal set in before it rejects the request, so this changes nothing.
    // Unlike mincore or msync, it sees through PROT_NONE.
    if (const Permit permit{need::kSignalMask})
        return rawCall(SYS_rt_sigprocmask, -1, address, 0, kWordSize) == -EINVAL;
    if (const Permit permit{need::kProbeByFutex})
        return isReadableByFutex(address) && isReadableByFutex(address + kWordSize - 1);
    return isInUseOnInitialStack(address);
}

bool canProbeMemory() { return isAllowed(need::kSignalMask) || isAllowed(need::kProbeByFutex); }

bool followsCall(std::uintptr_t address) {
    constexpr std::uint8_t kDirectCall = 0xe8;
    constexpr std::uint8_t kIndirectCall = 0xff;
    if (!isReadable(address - kWordSize)) return false;
    const auto before = [&](unsigned bytes) { return peek<std::uint8_t>(address - bytes); };
    if (before(5) == kDirectCall) return true;
    for (unsigned length = 2; length < kWordSize; ++length) {
        const std::uint8_t sib = length > 2 ? before(length - 2) : 0;
        if (before(length) == kIndirectCall &&
            indirectCallLength(before(length - 1), sib) == length)
            return true;
    }
    return false;
}

// glibc puts the descriptor of each thread but the first at the top of its stack.
std::uintptr_t topOfOwnStack() {
    noteInitialThread();
    const pthread_t self = pthread_self();
    if (self != initialThread.load(std::memory_order_relaxed)) return self;
    return reinterpret_cast<std::uintptr_t>(__libc_stack_end);
}

}  // namespace tidemark::client

#include "server/host/attach/thread_places.hpp"

#include <elf.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <algorithm>

#include "client/rings/scan_channel.hpp"
#include "server/host/hooks/binary_contents.hpp"

namespace tidemark::server {
namespace {

constexpr std::uint64_t kUnwoundStackBytes = std::uint64_t{1} << 20;

// This is how the C library's own locks wait. Condition variables and semaphores do otherwise.
bool waitsForLibcLock(const user_regs_struct& registers) {
    constexpr std::uint32_t kLockedWithWaiters = 2;
    return registers.orig_rax == SYS_futex &&
           (static_cast<int>(registers.rsi) & FUTEX_CMD_MASK) == FUTEX_WAIT &&
           static_cast<std::uint32_t>(registers.rdx) == kLockedWithWaiters;
}

}  // namespace

CallStack unwind(const Target& target, const ThreadRegisters& thread) {
    StoppedThread stopped{.registers = thread.general};
    stopped.stackAddress = thread.general[client::ThreadPosition::kStackPointer];
    // A thread's descriptor lies just above its stack. A stack that is newer than the list of areas
    // is known by that alone.
    std::uint64_t top = stopped.stackAddress + kUnwoundStackBytes;
    if (thread.threadPointer > stopped.stackAddress) top = std::min(top, thread.threadPointer);
    if (const MemoryArea* const area = target.areaAt(stopped.stackAddress))
        top = std::min(top, area->span.end);
    stopped.stack.resize(top - stopped.stackAddress);
    target.read(stopped.stackAddress, stopped.stack.data(), stopped.stack.size());
    return {stopped, [&](std::uint64_t address) {
                const TargetBinary* const binary = target.binaryAt(address);
                return binary != nullptr ? binary->unwindRulesAt(address)
                                         : UnwindRules(nullptr, &std::free);
            }};
}

bool isInInterruptedCall(const user_regs_struct& registers) {
    const auto result = static_cast<long>(registers.rax);
    return static_cast<long>(registers.orig_rax) >= 0 &&
           ((result <= restart::kUnlessHandlerForbids && result >= restart::kUnlessHandled) ||
            result == restart::kResumeUnlessHandled);
}

// See partial_write.hpp.
static bool isFinishingWrite(const user_regs_struct& registers) {
    return isInInterruptedCall(registers) &&
           (registers.orig_rax == SYS_write || registers.orig_rax == SYS_sendto);
}

SafePoints::SafePoints(const Target& target) : target_(target), libc_(target.libc()->span()) {
    for (const TargetBinary* const binary : target.binaries())
        if (binary == target.libc())
            addGlibcsAllocator();
        else if (binary == target.loader() || binary->name().starts_with("libtidemark"))
            unsafeCode_.push_back(binary->span());
        else
            addAllocatorsOf(*binary);
}

// Only an allocator that brings a malloc can be the one that the loader calls.
void SafePoints::addAllocatorsOf(const TargetBinary& binary) {
    if (!binary.definesMalloc()) return;
    const std::vector<HookPlan>& plans = binary.allocators();
    const auto known = std::ranges::find_if(plans, [](const HookPlan& plan) {
        return plan.malloc != 0 && !plan.hooks.empty() && plan.slowPathCount == 0;
    });
    if (!target_.isExecutable(binary))
        unsafeCode_.push_back(binary.span());
    else if (known != plans.end())
        unsafeCode_.push_back({binary.bias + known->code.begin, binary.bias + known->code.end});
    else
        hasHiddenAllocator_ = true;
}

void SafePoints::addGlibcsAllocator() {
    constexpr std::uint64_t kUnnamedBytes = 32 << 10;
    const TargetBinary& libc = *target_.libc();
    const std::uint64_t malloc = libc.addressOf("malloc");
    aroundMalloc_ = {malloc - kUnnamedBytes, malloc + kUnnamedBytes};
    // These print while they hold an arena's lock.
    for (const DefinedSymbol& symbol : definedSymbols(*libc.file(), SHT_DYNSYM))
        if (symbol.name == "malloc_stats" || symbol.name == "malloc_info")
            unsafeCode_.push_back({libc.bias + symbol.span.begin, libc.bias + symbol.span.end});
}

// `frames` counts the innermost ones, which are the C library's.
bool SafePoints::isSafeInLibc(const CallStack& stack, std::size_t frames,
                              const user_regs_struct& registers) const {
    // Only a call such as fork is always made again, and fork holds the allocator's locks.
    if (isInInterruptedCall(registers))
        return static_cast<long>(registers.rax) != restart::kAlways &&
               (frames <= 1 || !waitsForLibcLock(registers));
    return frames == 0 ||
           (frames == 1 && stack.endsInFramelessCall() && !aroundMalloc_.contains(registers.rip));
}

SafePoints::Verdict SafePoints::judge(const ThreadRegisters& thread,
                                      const user_regs_struct& registers) const {
    if (hasHiddenAllocator_ && (!isInInterruptedCall(registers) || waitsForLibcLock(registers)))
        return Verdict::Unsafe;
    const CallStack stack = unwind(target_, thread);
    const std::vector<std::uint64_t>& calls = stack.instructions();
    const auto isInLibc = [&](std::uint64_t call) { return libc_.contains(call); };
    const auto isUnsafe = [&](std::uint64_t call) {
        return std::ranges::any_of(unsafeCode_,
                                   [=](AddressSpan code) { return code.contains(call); });
    };
    if (stack.isInSignalHandler() || std::ranges::any_of(calls, isUnsafe)) return Verdict::Unsafe;

    // Further out, the C library may only have started the thread. Anywhere else it has called
    // back into the program, as exit, fork and dl_iterate_phdr do, and may hold a lock.
    const auto program = std::ranges::find_if_not(calls, isInLibc);
    const auto starter = std::find_if(program, calls.end(), isInLibc);
    constexpr std::ptrdiff_t kMostStartingFrames = 3;
    if (program == calls.end() || calls.end() - starter > kMostStartingFrames ||
        !isSafeInLibc(stack, program - calls.begin(), registers))
        return Verdict::Unsafe;
    if (stack.isWhole()) return Verdict::Safe;
    // Code in no binary may be the vDSO's, or that of a hook.
    const bool isInKnownCode =
        target_.binaryAt(registers.rip) != nullptr || isFinishingWrite(registers);
    return starter == calls.end() && isInKnownCode ? Verdict::Likely : Verdict::Unsafe;
}

}  // namespace tidemark::server

// Asks for a scan when the program begins to exit, and again when nothing is left to run.
#include <sys/syscall.h>
#include <cstdio>
#include <cstdlib>

#include "client/preload/allocator_copies.hpp"
#include "client/preload/exec_hooks.hpp"
#include "client/preload/hook.hpp"
#include "client/preload/malloc_hooks.hpp"
#include "client/preload/mapping_hooks.hpp"
#include "client/preload/new_blocks.hpp"
#include "client/preload/scan_facts.hpp"
#include "client/preload/scan_request.hpp"
#include "client/preload/signal_hooks.hpp"
#include "client/preload/trampoline.hpp"
#include "client/recorder/restrictions.hpp"

using namespace tidemark::client;

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): glibc's names
extern "C" {
int __cxa_atexit(void (*handler)(void*), void* argument, void* binary);
int __cxa_thread_atexit_impl(void (*handler)(void*), void* argument, void* binary);
void tidemarkMain();
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace {

constinit const void* programMain = nullptr;
// Where main was called, and where that call has stored its return address.
constinit ThreadPosition mainCaller{};
// The block in which glibc notes onMainThreadExit(). It frees that after the call.
constinit const void* destructorEntry = nullptr;

// Where the exiting thread left the program's code. By the last exit handler, the frames below that
// point hold nothing but stale pointers, which would hide leaks.
constinit ThreadPosition exitCaller{};
constinit std::atomic<const void*> exitingThread = nullptr;

void beginExit(const ThreadPosition& position) {
    const void* earlier = nullptr;
    const bool isFirst = exitingThread.compare_exchange_strong(earlier, __builtin_thread_pointer());
    if (isFirst || earlier == __builtin_thread_pointer()) exitCaller = position;
    if (isFirst) askForScan(ScanCause::ExitBegins, position);
}

// A thread's destructors are the first thing that exit() runs. This serves where the C library
// calls exit() itself, past the hook: after main has returned, or in a function such as error().
void onMainThreadExit(void* /*unused*/) {
    const auto* const stack =
        reinterpret_cast<const std::uint64_t*>(mainCaller.registers[ThreadPosition::kStackPointer]);
    if (stack[-1] != mainCaller.registers[ThreadPosition::kInstructionPointer])
        beginExit(mainCaller);
    else if (exitingThread.load() == nullptr)
        askForScan(ScanCause::ExitBegins, positionHere());
    ignoreNextFreeOf(destructorEntry);
}

void onLastExitHandler(void* /*unused*/) {
    if (openedRegion() == nullptr) return;
    // This is exit()'s next step. The program's output must not wait for a long scan.
    fcloseall();
    const bool isKnown = exitingThread.load() == __builtin_thread_pointer();
    askForScan(ScanCause::ProcessEnds, isKnown ? exitCaller : positionHere());
}

void forgetExitInChild() { exitingThread.store(nullptr); }

// Handlers run in reverse order, and this comes before the one that runs the binaries' destructors.
[[gnu::constructor]] void prepareForScans() {
    const ErrnoGuard keepErrno;
    if (isSanitized()) return;
    Region* const region = processRegion();
    if (region == nullptr) return;
    hookNewBinaries();
    region->scans.isMallocReplaced = scanFacts.hasUnknownMalloc = hasUnknownMalloc();
    const Unrecorded ownAllocations;
    __cxa_atexit(onLastExitHandler, nullptr, nullptr);
    at_quick_exit([] { askForScan(ScanCause::ProcessEnds, positionHere()); });
    pthread_atfork(nullptr, nullptr, forgetExitInChild);
    gatherScanFacts();
    if (!region->scans.scansAtExit) return;
    watchEndSignals();
    prepareScanRequests();
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier): glibc's names
TIDEMARK_TRAMPOLINE(__libc_start_main, call) {
    programMain = reinterpret_cast<const void*>(call.arguments[0]);
    call.arguments[0] = reinterpret_cast<std::uintptr_t>(tidemarkMain);
    return next().startMain;
}

TIDEMARK_TRAMPOLINE(tidemarkMain, call) {
    const ErrnoGuard keepErrno;
    mainCaller = call.position();
    scanFacts.mainFrameTop = call.stackPointer();
    noteAllocatorIsReady();
    if (const Region* const region = openedRegion(); region && region->scans.scansAtExit) {
        const Unrecorded ownAllocation;
        __cxa_thread_atexit_impl(onMainThreadExit, nullptr, &mainCaller);
        destructorEntry = region->sampleBytes == 0 ? lastBlock : nullptr;
    }
    return programMain;
}

TIDEMARK_TRAMPOLINE(exit, call) {
    beginExit(call.position());
    return next().exit;
}

TIDEMARK_TRAMPOLINE(_exit, call) {
    askForScan(ScanCause::ProcessEnds, call.position());
    return next().exitAtOnce;
}

TIDEMARK_TRAMPOLINE(_Exit, call) { return before__exit(call); }
// NOLINTEND(bugprone-reserved-identifier)

TIDEMARK_TRAMPOLINE(prctl, call) {
    const auto& words = call.arguments;
    if (!isSanitized() && isRestrictingCall(SYS_prctl, words[0], words[1], words[2]))
        return reinterpret_cast<const void*>(restrictByPrctl);
    return next().prctl;
}

TIDEMARK_TRAMPOLINE(syscall, call) {
    const auto& words = call.arguments;
    const auto number = static_cast<int>(words[0]);
    // In seccomp's strict mode, a program can end only by ending its last thread.
    if (number == SYS_exit_group || (number == SYS_exit && isInStrictMode && hasOneThread()))
        askForScan(ScanCause::ProcessEnds, call.position());
    if (number == SYS_madvise) return reinterpret_cast<const void*>(adviseBySystemCall);
    if (number == SYS_execve) return reinterpret_cast<const void*>(execBySystemCall);
    if (!isSanitized() && isRestrictingCall(number, words[1], words[2], words[3]))
        return reinterpret_cast<const void*>(restrictBySystemCall);
    return next().syscall;
}

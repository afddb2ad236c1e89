// The hooks keep no state of their own, because a child of vfork calls them in its parent's memory.
#include "client/preload/signal_hooks.hpp"

#include <ucontext.h>
#include <unistd.h>
#include <csignal>

#include "client/preload/exec_hooks.hpp"
#include "client/preload/hook.hpp"
#include "client/preload/scan_request.hpp"

namespace tidemark::client {
namespace {

constinit std::atomic<bool> watchesEndSignals = false;
constinit std::atomic<pid_t> dyingProcess = 0;

ThreadPosition positionAt(const mcontext_t& machine) {
    constexpr std::array kInDwarfOrder{REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                       REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                       REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
    ThreadPosition position{.vectorRegisters = reinterpret_cast<std::uintptr_t>(machine.fpregs)};
    std::ranges::transform(kInDwarfOrder, position.registers.begin(),
                           [&](int name) { return machine.gregs[name]; });
    return position;
}

void setDefaultAction(int signal) {
    const struct sigaction action {};
    next().sigaction(signal, &action, nullptr);
}

void onEndSignal(int signal, siginfo_t* /*info*/, void* context) {
    const ErrnoGuard keepErrno;
    Region* const region = openedRegion();
    if (signal == SIGINT && region != nullptr && region->scans.ignoresInterrupt.exchange(false))
        return;
    dyingProcess.store(getpid());
    askForScan(ScanCause::ProcessEnds, positionAt(static_cast<ucontext_t*>(context)->uc_mcontext));
    setDefaultAction(signal);
    next().raise(signal);
    // Not by returning: the thread may have had it blocked but for a call such as ppoll.
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, signal);
    pthread_sigmask(SIG_UNBLOCK, &only, nullptr);
}

bool isStandIn(sighandler_t handler) {
    return reinterpret_cast<void*>(handler) == reinterpret_cast<void*>(onEndSignal);
}

bool isWatched(int signal) {
    return watchesEndSignals.load() && std::ranges::count(kEndSignals, signal) != 0;
}

sighandler_t handlerOf(int signal) {
    struct sigaction action {};
    next().sigaction(signal, nullptr, &action);
    return action.sa_handler;
}

// The kernel does not let the default action end a container's first process.
void standInForDefault(int signal) {
    const ErrnoGuard keepErrno;
    if (!isWatched(signal) || handlerOf(signal) != SIG_DFL || getpid() == 1) return;
    struct sigaction action {};
    action.sa_sigaction = onEndSignal;
    action.sa_flags = SA_SIGINFO | SA_RESTART;
    sigfillset(&action.sa_mask);
    next().sigaction(signal, &action, nullptr);
}

sighandler_t setHandler(sighandler_t (*set)(int, sighandler_t), int signal, sighandler_t handler) {
    const sighandler_t before = set(signal, handler);
    if (handler == SIG_DFL) standInForDefault(signal);
    return isStandIn(before) ? SIG_DFL : before;
}

}  // namespace

void watchEndSignals() {
    watchesEndSignals.store(true);
    std::ranges::for_each(kEndSignals, standInForDefault);
}

void waitIfDying() {
    while (dyingProcess.load() != 0 && dyingProcess.load() == getpid()) usleep(1000);
}

void leaveEndSignals() {
    const ErrnoGuard keepErrno;
    if (!watchesEndSignals.exchange(false)) return;
    for (const int signal : kEndSignals)
        if (isStandIn(handlerOf(signal))) setDefaultAction(signal);
}

}  // namespace tidemark::client

using namespace tidemark::client;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,bugprone-reserved-identifier)
extern "C" {

TIDEMARK_HOOK int sigaction(int number, const struct sigaction* action,
                            struct sigaction* before) noexcept {
    const bool setsDefault = action != nullptr && action->sa_handler == SIG_DFL;
    const int result = next().sigaction(number, action, before);
    if (result != 0) return result;
    if (before != nullptr && isStandIn(before->sa_handler)) *before = {};
    if (setsDefault) standInForDefault(number);
    return result;
}

TIDEMARK_HOOK sighandler_t signal(int number, sighandler_t handler) noexcept {
    return setHandler(next().signal, number, handler);
}

TIDEMARK_HOOK sighandler_t __sysv_signal(int number, sighandler_t handler) noexcept {
    return setHandler(next().sysvSignal, number, handler);
}

TIDEMARK_HOOK sighandler_t sigset(int number, sighandler_t handler) noexcept {
    return setHandler(next().sigset, number, handler);
}

TIDEMARK_HOOK [[gnu::alias("signal")]] sighandler_t bsd_signal(int, sighandler_t) noexcept;
TIDEMARK_HOOK [[gnu::alias("__sysv_signal")]] sighandler_t sysv_signal(int, sighandler_t) noexcept;

// A handler with SA_RESETHAND has been replaced by the real default action when it raises the
// signal again.
TIDEMARK_HOOK int raise(int number) noexcept {
    standInForDefault(number);
    return next().raise(number);
}

// With a handler, another thread could take the signal while this one goes on. So a process that
// ends itself is scanned from here.
TIDEMARK_HOOK int kill(pid_t process, int number) noexcept {
    if (isWatched(number) && process == getpid()) {
        standInForDefault(number);
        sigset_t blocked;
        pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
        if (isStandIn(handlerOf(number)) && sigismember(&blocked, number) == 0)
            return next().raise(number);
    }
    return noteSignal(next().kill(process, number), process, number);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name,bugprone-reserved-identifier)

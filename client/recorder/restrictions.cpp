#include "client/recorder/restrictions.hpp"

#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/single_threaded.h>

#include "client/recorder/current_thread.hpp"
#include "client/recorder/host.hpp"
#include "client/stacks/machine.hpp"
#include "client/system/errno_guard.hpp"
#include "client/system/futex.hpp"
#include "client/system/raw_call.hpp"
#include "client/system/seccomp_filter.hpp"

namespace tidemark::client {
namespace {

// Does now what the calling thread will not be allowed to do later.
void prepareToLose(Needs needs) {
    if ((needs & need::kListed) == 0) return;
    beforeRestriction(needs);
    record([](ThreadRecorder& /*isMappedNow*/) {});
    Region* const region = openedRegion();
    if (region == nullptr) return;
    region->forbidden.fetch_or(needs);
    region->wakeCollector();
    if ((needs & need::kClock) != 0) countedTicks.store(readTicks(region->clock));
}

// The kernel answers a bad pointer with an error, so it must not crash the app here.
std::span<const sock_filter> filterAt(std::uint64_t address) {
    const bool canProbe = canProbeMemory();
    if (canProbe && !(isReadable(address) && isReadable(address + kWordSize))) return {};
    const auto& program = *reinterpret_cast<const sock_fprog*>(address);
    const std::span<const sock_filter> filter(program.filter, program.len);
    for (const sock_filter& step : filter)
        if (canProbe && !isReadable(reinterpret_cast<std::uintptr_t>(&step))) return {};
    return filter;
}

// A permit is never given back if a signal handler has jumped out from under it.
void awaitPermitsInUse() {
    constexpr int kMostNaps = 5000;
    for (int naps = 0; naps < kMostNaps && permitsInUse.load() != 0; ++naps) {
        const std::atomic<std::uint32_t> neverChanged = 0;
        futexWait(neverChanged, 0, std::chrono::milliseconds(1));
    }
}

void prepareForFilter(std::uint64_t address, bool isForAllThreads) {
    const ErrnoGuard keepErrno;
    const std::span<const sock_filter> filter = filterAt(address);
    if (filter.empty()) return;
    Needs needs = needsForbiddenBy(filter);
    // Where the kernel goes by the cycle counter, reading the clock takes no system call.
    const Region* const region = (needs & need::kClock) != 0 ? processRegion() : nullptr;
    if (region != nullptr && region->clock == ClockSource::CycleCounter) needs &= ~need::kClock;
    prepareToLose(needs & ~forbiddenByFilters.load());
    forbiddenByFilters.fetch_or(needs);
    if (isForAllThreads) awaitPermitsInUse();
}

// Strict mode takes the cycle counter away too. A lone thread's events are in order without it.
// Beside other threads they would not be, so they are counted as lost.
template <class Call>
long enterStrictMode(Call call) {
    const ErrnoGuard keepErrno;
    prepareToLose(need::kListed);
    if (__libc_single_threaded == 0) detachThisThread();
    const auto setMode = [](bool isStrict) {
        isInStrictMode = isStrict;
        if (threadHome != nullptr && threadHome->state != ThreadHome::State::Detached)
            threadHome->recorder.ring().avoidCycleCounter(isStrict);
    };
    setMode(true);
    const long result = call();
    if (result != 0) setMode(false);
    return result;
}

}  // namespace

// libseccomp tries out the calls with arguments that must fail.
bool isRestrictingCall(long number, std::uint64_t first, std::uint64_t second,
                       std::uint64_t third) {
    const auto operation = static_cast<int>(first);
    const auto detail = static_cast<int>(second);
    if (static_cast<int>(number) == SYS_prctl && operation == PR_SET_SECCOMP)
        return detail == SECCOMP_MODE_STRICT || (detail == SECCOMP_MODE_FILTER && third != 0);
    return static_cast<int>(number) == SYS_seccomp &&
           ((operation == SECCOMP_SET_MODE_STRICT && detail == 0) ||
            (operation == SECCOMP_SET_MODE_FILTER && third != 0));
}

long restrictBySystemCall(long number, std::uint64_t first, std::uint64_t second,
                          std::uint64_t third, std::uint64_t fourth, std::uint64_t fifth) {
    const auto call = [=] { return rawCall(number, first, second, third, fourth, fifth); };
    const bool isPrctl = static_cast<int>(number) == SYS_prctl;
    const bool isStrict = isPrctl ? static_cast<int>(second) == SECCOMP_MODE_STRICT
                                  : static_cast<int>(first) == SECCOMP_SET_MODE_STRICT;
    if (!isStrict) prepareForFilter(third, !isPrctl && (second & SECCOMP_FILTER_FLAG_TSYNC) != 0);
    const long result = isStrict ? enterStrictMode(call) : call();
    if (result >= 0) return result;
    errno = static_cast<int>(-result);
    return -1;
}

int restrictByPrctl(int option, std::uint64_t second, std::uint64_t third, std::uint64_t fourth,
                    std::uint64_t fifth) {
    return static_cast<int>(restrictBySystemCall(SYS_prctl, option, second, third, fourth, fifth));
}

}  // namespace tidemark::client

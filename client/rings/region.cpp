#include "client/rings/region.hpp"

#include <sched.h>

#include "client/system/errno_guard.hpp"
#include "client/system/futex.hpp"

namespace tidemark::client {
namespace {

using namespace std::chrono_literals;

// Counting naps rather than reading the clock, a process that was stopped as a whole (in a
// debugger, say) does not take its collector for stalled.
constexpr auto kNap = 100ms;
constexpr int kNapsBeforeGivingUp = 10;
constexpr int kNapsDuringLongWork = 300;

std::uint32_t tryTakePage(Region& region) {
    return region.pages.take(kBudgetPages + region.ringIndexes.everUsed());
}

std::uint32_t waitForPage(Region& region, std::int64_t& waitedNs) {
    std::int64_t lastLook = readClock(CLOCK_MONOTONIC);
    for (int naps = 0;;) {
        const std::uint32_t progress = region.progress.load();
        if (region.closed.load() || region.stalledAt.load() == progress + 1ULL) return 0;
        region.hasWaiters.store(true);
        region.wakeCollector();
        if (!futexWait(region.progress, progress, kNap)) ++naps;
        const int patience = region.inLongWork.load() ? kNapsDuringLongWork : kNapsBeforeGivingUp;
        if (region.progress.load() != progress) naps = 0;
        if (naps >= patience) region.stalledAt.store(progress + 1ULL);

        const std::int64_t now = readClock(CLOCK_MONOTONIC);
        waitedNs += now - lastLook;
        lastLook = now;
        if (const std::uint32_t page = tryTakePage(region)) return page;
    }
}

}  // namespace

void Region::open(std::uint32_t frames) {
    clock = bestClockSource();
    stackDepth = frames;
    start = readBothClocks(clock);
    startUnixNs = readClock(CLOCK_REALTIME);
}

std::uint32_t Region::takePage(std::int64_t& waitedNs) {
    if (closed.load()) return 0;
    std::uint32_t page = tryTakePage(*this);
    if (page == 0) page = waitForPage(*this, waitedNs);
    if (page != 0 && pagesSinceDrain.fetch_add(1) + 1 == kWakeAfterPages) {
        busyCpu.store(sched_getcpu());
        wakeCollector();
    }
    return page;
}

void Region::wakeCollector() {
    doorbell.fetch_add(1);
    futexWakeAll(doorbell);
}

void Region::endDoze() {
    const ErrnoGuard keepErrno;
    if (dozing.load() && dozing.exchange(false)) wakeCollector();
}

void Region::reportProgress() {
    progress.fetch_add(1);
    if (hasWaiters.load() && hasWaiters.exchange(false)) futexWakeAll(progress);
}

void Region::close() {
    closed.store(true);
    reportProgress();
}

}  // namespace tidemark::client

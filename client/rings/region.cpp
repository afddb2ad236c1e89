#include "client/rings/region.hpp"

#include <linux/futex.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <algorithm>

#include "client/rings/collector_wait.hpp"
#include "client/system/errno_guard.hpp"
#include "client/system/futex.hpp"
#include "client/system/raw_call.hpp"

namespace tidemark::client {
namespace {

// So many pages are never held by idle rings. A writer that waits therefore gets one in the end.
constexpr std::uint32_t kSmallestBudget = 64;
constexpr std::uint64_t kAddressSpacePerBudget = 64;

std::uint32_t lastMappedPage(const Region& region) {
    return region.piecesMapped.load() * kPiecePages - 1;
}

std::uint32_t tryTakePage(Region& region) {
    const std::uint32_t allowed = region.budgetPages.load() + region.ringIndexes.everUsed();
    for (;;) {
        const std::uint32_t mapped = lastMappedPage(region);
        if (const std::uint32_t page = region.pages.take(std::min(allowed, mapped))) return page;
        if (mapped >= allowed || !region.mapNextPiece()) return 0;
    }
}

// The app keeps no descriptor of the shared memory. But given an old size of 0, mremap maps the
// same memory a second time, as far as it is asked to.
void* mapPieceAfter(Record* previous) {
    constexpr std::size_t kOverlap = alignof(Region);
    const long mapped =
        rawCall(SYS_mremap, reinterpret_cast<char*>(previous) + kPieceBytes - kOverlap, 0,
                kOverlap + kPieceBytes, MREMAP_MAYMOVE);
    if (mapped < 0) return nullptr;
    rawCall(SYS_munmap, mapped, kOverlap);
    return reinterpret_cast<char*>(mapped) + kOverlap;
}

std::uint32_t waitForPage(Region& region, std::int64_t& waitedNs) {
    const std::int64_t began = readClock(CLOCK_MONOTONIC);
    std::uint32_t page = 0;
    awaitCollector(region, region.progress, [&](std::uint32_t progress) {
        page = tryTakePage(region);
        if (page != 0 || region.stalledAt.load() == progress + 1ULL) return page != 0;
        region.hasWaiters.store(true);
        region.wakeCollector();
        return false;
    });
    waitedNs += readClock(CLOCK_MONOTONIC) - began;
    return page;
}

}  // namespace

void Region::open(std::uint32_t frames) {
    clock = bestClockSource();
    stackDepth = frames;
    start = readBothClocks(clock);
    startUnixNs = readClock(CLOCK_REALTIME);
    budgetPages.store(kBudgetPages);
}

std::uint64_t Region::fitBudgetTo(pid_t pid) {
    rlimit limit{};
    if (prlimit(pid, RLIMIT_AS, nullptr, &limit) != 0) return 0;
    budgetPages.store(std::clamp<std::uint64_t>(
        limit.rlim_cur / kAddressSpacePerBudget / kPageBytes, kSmallestBudget, kBudgetPages));
    return limit.rlim_cur != RLIM_INFINITY ? limit.rlim_cur : 0;
}

bool Region::mapNextPiece() {
    std::uint32_t number = piecesMapped.load();
    const Permit permit(need::kMapPiece);
    if (!permit || number == sharedPieces) return false;
    auto* const piece = static_cast<Record*>(mapPieceAfter(pieces[number - 1].load()));
    if (piece == nullptr) return false;
    // Another thread may have been quicker.
    if (Record* none = nullptr; !pieces[number].compare_exchange_strong(none, piece))
        rawCall(SYS_munmap, piece, kPieceBytes);
    piecesMapped.compare_exchange_strong(number, number + 1);
    return true;
}

void Region::takeFirstPiece() {
    pieces[0].store(reinterpret_cast<Record*>(this + 1));
    piecesMapped.store(1);
}

std::uint32_t Region::takePage(std::int64_t& waitedNs) {
    if (closed.load()) return 0;
    // Before the page is taken: a signal handler that jumps out of a system call would leak it.
    if (pagesSinceDrain.fetch_add(1) + 1 == kWakeAfterPages) {
        busyCpu.store(sched_getcpu());
        wakeCollector();
    }
    const std::uint32_t page = tryTakePage(*this);
    return page != 0 ? page : waitForPage(*this, waitedNs);
}

std::uint32_t Region::takeRing() {
    for (;;) {
        const std::uint32_t most = std::min(lastMappedPage(*this) - kSmallestBudget, kMaxRings - 1);
        if (const std::uint32_t ring = ringIndexes.take(most)) return ring;
        if (most == kMaxRings - 1 || !mapNextPiece()) return 0;
    }
}

void Region::wakeCollector() {
    doorbell.fetch_add(1);
    futexWakeAll(doorbell);
}

void Region::endDoze() {
    const ErrnoGuard keepErrno;
    if (dozing.load() && dozing.exchange(false)) wakeCollector();
}

bool Region::isAbandoned() {
    if ((__atomic_load_n(&presence.__data.__lock, __ATOMIC_RELAXED) & FUTEX_OWNER_DIED) != 0)
        closed.store(true);
    return closed.load();
}

void Region::reportProgress() {
    progress.fetch_add(1);
    if (hasWaiters.load() && hasWaiters.exchange(false)) futexWakeAll(progress);
}

void Region::close() {
    closed.store(true);
    reportProgress();
}

CollectorPresence::CollectorPresence(Region& region) : mutex_(region.presence) {
    pthread_mutexattr_t kind;
    pthread_mutexattr_init(&kind);
    pthread_mutexattr_setpshared(&kind, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&kind, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&mutex_, &kind);
    pthread_mutex_lock(&mutex_);
}

bool CollectorPresence::isHeld(std::uint32_t word) { return (word & FUTEX_TID_MASK) != 0; }

}  // namespace tidemark::client

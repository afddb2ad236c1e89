#include "client/preload/scan_request.hpp"

#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>
#include <csignal>
#include <utility>

#include "client/preload/hook.hpp"
#include "client/preload/new_blocks.hpp"
#include "client/preload/scan_facts.hpp"
#include "client/rings/collector_wait.hpp"

namespace tidemark::client {
namespace {

// To give up would cost the verdict, so this is longer than for a query.
constexpr int kNapsForAScan = 30;

constinit std::atomic<bool> hasSeccompFilter = false;
constinit pid_t scannedPid = 0;
constinit std::uint32_t currentFork = 0;  // for ScanChannel::parentsFork
constinit const std::atomic<unsigned>* glibcThreadCount = nullptr;
// The thread pointer of the thread that has the channel. One that ends the process keeps it.
constinit std::atomic<std::uint64_t> channelOwner = 0;

void exchangeWithScanner(Region& region, ScanCause cause, const ThreadPosition& position) {
    const auto self = reinterpret_cast<std::uintptr_t>(__builtin_thread_pointer());
    const auto isOwner = [self](std::uint32_t /*answered*/) {
        std::uint64_t owner = 0;
        return channelOwner.compare_exchange_strong(owner, self) || owner == self;
    };
    ScanChannel& channel = region.scans;
    const Patience patience{kNapsForAScan, isRestricted()};
    if (awaitCollector(region, channel.answered, isOwner, patience) != 0) return;
    channel.cause = cause;
    channel.threadPointer = self;
    channel.position = position;
    const std::uint32_t serial = channel.asked.fetch_add(1) + 1;
    if (!isRestricted()) region.wakeCollector();
    awaitCollector(
        region, channel.answered, [=](std::uint32_t answered) { return answered == serial; },
        patience);
    if (cause != ScanCause::ProcessEnds) channelOwner.store(0);
}

// Other threads would go on allocating between the collector's look and the fork.
void beforeFork() {
    const Region* const region = openedRegion();
    if (region == nullptr || !hasOneThread() || isRestricted()) return;
    askForScan(ScanCause::Fork, {});
    currentFork = region->scans.asked.load();
}

void afterForkInParent() {
    if (openedRegion() != nullptr) currentFork = 0;
}

}  // namespace

void prepareScanRequests() {
    glibcThreadCount = static_cast<std::atomic<unsigned>*>(dlsym(RTLD_NEXT, "__nptl_nthreads"));
    pthread_atfork(beforeFork, afterForkInParent, nullptr);
}

bool hasOneThread() { return glibcThreadCount != nullptr && glibcThreadCount->load() == 1; }

void onRegionOpened(Region& region) {
    scannedPid = getpid();
    channelOwner.store(0);  // in a forked child, the parent's other threads are gone
    region.scans.parentsFork = std::exchange(currentFork, 0);
    scanFacts.regionAddress = reinterpret_cast<std::uintptr_t>(&region);
    region.scans.facts.store(reinterpret_cast<std::uintptr_t>(&scanFacts));
    if (region.scans.scansAtExit && region.sampleBytes == 0) beginClearingNewBlocks();
}

void askForScan(ScanCause cause, const ThreadPosition& position) {
    const ErrnoGuard keepErrno;
    Region* const region = openedRegion();
    // A child of vfork has its parent's memory, and so its region.
    if (region == nullptr || (!isRestricted() && getpid() != scannedPid)) return;
    if (cause == ScanCause::ProcessEnds) region->scans.hasReachedEnd.store(true);
    if (!region->scans.scansAtExit) return;
    if (isRestricted()) return exchangeWithScanner(*region, cause, position);

    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    exchangeWithScanner(*region, cause, position);
    if (cause != ScanCause::ProcessEnds) pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

bool isRestricted() { return hasSeccompFilter.load(); }
void noteRestricted() { hasSeccompFilter.store(true); }

}  // namespace tidemark::client

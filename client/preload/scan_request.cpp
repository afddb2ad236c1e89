#include "client/preload/scan_request.hpp"

#include <dlfcn.h>
#include <pthread.h>
#include <utility>

#include "client/preload/hook.hpp"
#include "client/preload/new_blocks.hpp"
#include "client/preload/scan_facts.hpp"
#include "client/recorder/connection.hpp"
#include "client/rings/collector_wait.hpp"
#include "client/system/signals_blocked.hpp"

namespace tidemark::client {
namespace {

// To give up would cost the verdict, so this is longer than for a query.
constexpr int kNapsForAScan = 30;

constinit bool knowsFilters = false;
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
    if (awaitCollector(region, channel.answered, isOwner, kNapsForAScan) != 0) return;
    channel.cause = cause;
    channel.threadPointer = self;
    channel.position = position;
    const std::uint32_t serial = channel.asked.fetch_add(1) + 1;
    region.wakeCollector();
    awaitCollector(
        region, channel.answered, [=](std::uint32_t answered) { return answered == serial; },
        kNapsForAScan);
    if (cause != ScanCause::ProcessEnds) channelOwner.store(0);
}

// Other threads would go on allocating between the collector's look and the fork.
void beforeFork() {
    const Region* const region = openedRegion();
    if (region == nullptr || !hasOneThread() || !isAllowed(need::kConnect)) return;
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
    channelOwner.store(0);  // in a forked child, the parent's other threads are gone
    // A forked child has its parent's knowledge of the filters.
    if (!std::exchange(knowsFilters, true)) forbiddenByFilters.fetch_or(region.scans.needsInDoubt);
    region.scans.parentsFork = std::exchange(currentFork, 0);
    scanFacts.regionAddress = reinterpret_cast<std::uintptr_t>(&region);
    region.scans.facts.store(reinterpret_cast<std::uintptr_t>(&scanFacts));
    if (region.scans.scansAtExit && region.sampleBytes == 0) beginClearingNewBlocks();
}

void askForScan(ScanCause cause, const ThreadPosition& position) {
    const ErrnoGuard keepErrno;
    Region* const region = openedRegion();
    if (region == nullptr || isChildOfVfork()) return;
    if (cause == ScanCause::ProcessEnds) region->scans.hasReachedEnd.store(true);
    // Without a scan, the collector still takes a last look at resident memory.
    const bool isAnswered = cause == ScanCause::PagesGo
                                ? region->scans.hasMappings.load()
                                : region->scans.scansAtExit || cause == ScanCause::ProcessEnds;
    if (!isAnswered) return;
    SignalsBlocked blocked;
    if (cause == ScanCause::ProcessEnds) blocked.keepBlocked();
    exchangeWithScanner(*region, cause, position);
}

}  // namespace tidemark::client

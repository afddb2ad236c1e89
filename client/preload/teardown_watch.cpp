#include "client/preload/teardown_watch.hpp"

#include "client/preload/hook.hpp"
#include "client/preload/scan_request.hpp"

namespace tidemark::client {

constinit thread_local FreeStreak freeStreak{};

namespace {

constexpr std::int64_t kFewestBlocks = 32;
// A streak must free this share of the blocks, and the blocks must have grown by that one.
constexpr std::int64_t kStreakShare = 256;
constexpr std::int64_t kGrowthShare = 8;

// These are used only while there is one thread.
constinit std::int64_t blocksAtLastScan = 0;
constinit std::uint64_t threadsAtLastScan = 1;

}  // namespace

// With other threads, the scan would interrupt their system calls in a program that may go on.
void considerTeardownScan() {
    const Region* const region = openedRegion();
    if (!hasOneThread() || region == nullptr || freeStreak.frees < freeStreak.blocks / kStreakShare)
        return;
    const std::int64_t blocks = freeStreak.blocks + freeStreak.frees;
    const bool hasGrown =
        blocks >= kFewestBlocks && blocks > blocksAtLastScan + blocksAtLastScan / kGrowthShare;
    // What threads have allocated before they ended is not in this thread's count.
    const std::uint64_t threads = region->threadsSeen.load();
    if (!hasGrown && threads == threadsAtLastScan) return;
    blocksAtLastScan = std::max(blocksAtLastScan, blocks);
    threadsAtLastScan = threads;
    askForScan(ScanCause::ManyFrees, positionHere());
}

}  // namespace tidemark::client

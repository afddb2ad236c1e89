#include "client/preload/leaving_pages.hpp"

#include <pthread.h>

#include "client/preload/hook.hpp"
#include "client/recorder/page_looks.hpp"
#include "client/system/raw_call.hpp"

namespace tidemark::client {
namespace {

constexpr std::size_t kSystemPageBytes = 4096;
// A peak may end where this much is given up, and the other mappings are part of that peak. Waiting
// for the collector to look at them all costs little beside the faults of so many pages.
constexpr std::size_t kBytesWorthALook = std::size_t{8} << 20;
// A larger range is mostly a reservation, which the collector knows without reading any page.
constexpr std::size_t kLargestForMincore = std::size_t{256} << 20;
constexpr std::size_t kBytesWorthALookWithoutMincore = std::size_t{256} << 10;

// Stops once `visit` returns false. Returns false if it stops, or if the kernel does not tell.
template <class Visit>
bool forEachResidentRun(AddressRange range, Visit visit) {
    std::array<char, 2048> states;  // this may be on a coroutine's small stack
    for (std::uintptr_t start = range.begin; start < range.end;
         start += states.size() * kSystemPageBytes) {
        const std::size_t pages = std::min(states.size(), (range.end - start) / kSystemPageBytes);
        if (const Permit permit(need::kFindResident);
            !permit || rawCall(SYS_mincore, start, pages * kSystemPageBytes, states.data()) != 0)
            return false;
        for (std::size_t page = 0; page < pages;) {
            const void* const found = __builtin_memchr(&states[page], 1, pages - page);
            if (found == nullptr) break;
            const std::size_t first = static_cast<const char*>(found) - states.data();
            for (page = first; page < pages && states[page] == 1;) ++page;
            if (!visit({start + first * kSystemPageBytes, start + page * kSystemPageBytes}))
                return false;
        }
    }
    return true;
}

bool recordResidentRuns(AddressRange range) {
    if (range.end - range.begin > kLargestForMincore) return false;
    if (range.end - range.begin >= kBytesWorthALook) {
        std::size_t resident = 0;
        AddressRange around{range.begin, range.begin};
        if (!forEachResidentRun(range, [&](AddressRange run) {
                around = {resident == 0 ? run.begin : around.begin, run.end};
                return (resident += run.end - run.begin) < kBytesWorthALook;
            }))
            return false;
        range = around;
    }
    return forEachResidentRun(range, [](AddressRange run) {
        record([&](ThreadRecorder& thread) {
            thread.ring().write(
                {.first = run.begin, .second = run.end - run.begin, .kind = RecordKind::Touch});
        });
        return true;
    });
}

// The collector looks for the pages that the child copies. It must also know that some are shared,
// since those look like the page of zeros.
void recordFork() {
    if (openedRegion() != nullptr)
        record([](ThreadRecorder& thread) { thread.ring().write({.kind = RecordKind::Fork}); });
}

[[gnu::constructor]] void watchForks() {
    if (isSanitized()) return;
    const ErrnoGuard keepErrno;
    const Unrecorded ownAllocation;
    pthread_atfork(recordFork, nullptr, nullptr);
}

}  // namespace

void reportPagesBeforeTheyGo(AddressRange range) {
    if (!hasMappedMemory()) return;
    if (!recordResidentRuns(range) && range.end - range.begin >= kBytesWorthALookWithoutMincore)
        lookAtPagesNow(range);
    else
        lookAtNewMappings(range);
}

}  // namespace tidemark::client

#include "client/recorder/memory_locks.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <cerrno>

#include "client/recorder/connection.hpp"
#include "client/recorder/current_thread.hpp"
#include "client/stacks/machine.hpp"
#include "client/system/pages.hpp"
#include "client/system/raw_call.hpp"

namespace tidemark::client {
namespace {

template <class Visit>
void forEachOwnRange(Visit visit) {
    const auto visitPages = [&](const void* start, std::size_t bytes) {
        const auto begin = reinterpret_cast<std::uintptr_t>(start);
        if (begin != 0) visit(AddressRange{begin, pageOf(begin + bytes + kPageSize - 1)});
    };
    const AddressRange library = ownLibrary();
    visitPages(reinterpret_cast<void*>(library.begin), library.end - library.begin);
    visitPages(sharedFamily(), sizeof(Family));
    const Region* const region = openedRegion();
    if (region == nullptr) return;
    visitPages(region, sizeof(Region));
    for (const std::atomic<Record*>& piece : region->pieces) visitPages(piece.load(), kPieceBytes);
    for (const Ring& ring : std::span(region->rings).subspan(1, region->ringIndexes.everUsed())) {
        visitPages(ring.home.load(), sizeof(ThreadHome));
        visitPages(ring.stackRoom.load(), ring.stackRoomBytes.load());
    }
}

// The kernel joins neighbours, so one mapping can be partly the app's and partly Tidemark's.
template <class Visit>
void forEachPartOfTheApp(AddressRange mapping, Visit visit) {
    while (mapping.begin < mapping.end) {
        AddressRange nextOwn{mapping.end, mapping.end};
        forEachOwnRange([&](AddressRange own) {
            if (own.end > mapping.begin && own.begin < nextOwn.begin) nextOwn = own;
        });
        if (mapping.begin < nextOwn.begin) visit(AddressRange{mapping.begin, nextOwn.begin});
        mapping.begin = nextOwn.end;
    }
}

// It allocates nothing, which would change the list. Returns false if there is no list.
template <class Visit>
bool forEachRangeOfTheApp(Visit visit) {
    const long maps = rawCall(SYS_openat, AT_FDCWD, "/proc/self/maps", O_RDONLY | O_CLOEXEC);
    if (maps < 0) return false;
    std::array<char, 1024> text{};
    std::array<std::uintptr_t, 2> bounds{};
    std::size_t field = 0;
    for (long bytes = 0; (bytes = rawCall(SYS_read, maps, text.data(), text.size())) > 0;) {
        for (const char letter : std::span(text).first(bytes)) {
            if (letter == '\n') {
                forEachPartOfTheApp({bounds[0], bounds[1]}, visit);
                bounds = {};
                field = 0;
            } else if (letter == '-' || letter == ' ') {
                ++field;
            } else if (field < bounds.size()) {
                bounds[field] = bounds[field] * 16 + (letter - (letter <= '9' ? '0' : 'a' - 10));
            }
        }
    }
    rawCall(SYS_close, maps);
    return true;
}

// The kernel refuses MCL_CURRENT if the whole address space is larger than the limit.
long lockRangeByRange(int flags, rlim_t limit) {
    std::uint64_t bytes = 0;
    const auto count = [&](AddressRange range) { bytes += range.end - range.begin; };
    if (!forEachRangeOfTheApp(count) || bytes > limit) return -ENOMEM;
    // Like mlockall(), this passes over what cannot be made resident, such as guard pages.
    forEachRangeOfTheApp([=](AddressRange range) {
        rawCall(SYS_mlock2, range.begin, range.end - range.begin,
                (flags & MCL_ONFAULT) != 0 ? MLOCK_ONFAULT : 0);
    });
    return (flags & MCL_FUTURE) != 0 ? rawCall(SYS_mlockall, flags & ~MCL_CURRENT) : 0;
}

}  // namespace

int lockAllOfTheApp(int flags) {
    long result = rawCall(SYS_mlockall, flags);
    const Permit permit(need::kLockMemory);
    // With no limit, Tidemark's pages stay locked, which spares a real-time thread their faults.
    if (rlimit limit{};
        permit && getrlimit(RLIMIT_MEMLOCK, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) {
        forEachOwnRange(
            [](AddressRange own) { rawCall(SYS_munlock, own.begin, own.end - own.begin); });
        if (result == -ENOMEM) result = lockRangeByRange(flags, limit.rlim_cur);
        if (result == 0 && (flags & MCL_FUTURE) != 0) keepNewPagesUnlocked();
    }
    if (result == 0) return 0;
    errno = static_cast<int>(-result);
    return -1;
}

}  // namespace tidemark::client

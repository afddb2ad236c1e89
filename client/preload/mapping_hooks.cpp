// mmap and its kin. As with blocks, a range is given up before the call and taken after it.
#include "client/preload/mapping_hooks.hpp"

#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <cstdarg>

#include "client/preload/allocator_copies.hpp"
#include "client/preload/attachment.hpp"
#include "client/preload/hook.hpp"
#include "client/preload/leaving_pages.hpp"
#include "client/preload/scan_facts.hpp"
#include "client/preload/scan_request.hpp"
#include "client/preload/shared_objects.hpp"
#include "client/recorder/memory_locks.hpp"
#include "client/recorder/page_looks.hpp"

using namespace tidemark::client;

// An allocator's own mappings are counted as the blocks that it makes of them.
bool tidemark::client::isAllocators(const CallSite& from) {
    return isSanitized() || redirectedLibc.contains(from.returnAddress) || callingAllocator(from);
}

namespace {

// Where some of the latest mappings of ordinary files begin. Their pages do not count, so unmapping
// one needs no look at them.
constinit std::array<std::atomic<std::uintptr_t>, 61> fileStarts{};

std::atomic<std::uintptr_t>& fileStartFor(std::uintptr_t address) {
    return fileStarts[address % fileStarts.size()];
}

size_t wholePages(size_t bytes) {
    const auto page = static_cast<size_t>(getpagesize());
    return (bytes + page - 1) / page * page;
}

// What a call is about, if the kernel does not refuse it.
std::optional<AddressRange> pagesAt(const void* start, size_t bytes) {
    const auto page = static_cast<std::uintptr_t>(getpagesize());
    const auto address = reinterpret_cast<std::uintptr_t>(start);
    if (address % page != 0 || bytes == 0 || bytes > std::uint64_t{1} << 47) return std::nullopt;
    return AddressRange{address, address + wholePages(bytes)};
}

// The same, if the call is the program's own.
std::optional<AddressRange> rangeOf(const void* start, size_t bytes, const CallSite& from) {
    return isAllocators(from) ? std::nullopt : pagesAt(start, bytes);
}

void noteIfAllocators(void (*note)(AddressRange, AllocatorFamily), const void* start, size_t bytes,
                      const CallSite& from) {
    if (const auto range = pagesAt(start, bytes);
        range && !isSanitized() && !redirectedLibc.contains(from.returnAddress))
        if (const auto family = callingAllocator(from)) note(*range, *family);
}

// With a stack only if there is a call site.
void recordRange(RecordKind kind, AddressRange range, Slot text = 0,
                 const CallSite* from = nullptr) {
    record([&](ThreadRecorder& thread) {
        thread.ring().write({.first = range.begin,
                             .second = range.end - range.begin,
                             .text = text,
                             .stack = from != nullptr ? thread.stackSlot(*from) : Slot{0},
                             .kind = kind});
    });
}

void recordMapping(AddressRange range, MappingFlags flags, const MappedObject& object,
                   const CallSite& from) {
    flags |= object.flags;
    const bool isMemory = (flags & (mapping::kFile | mapping::kShared)) != mapping::kFile;
    if (std::atomic<std::uintptr_t>& known = fileStartFor(range.begin); !isMemory)
        known.store(range.begin);
    else if (known.load() == range.begin)
        known.store(0);
    record([&](ThreadRecorder& thread) {
        thread.ring().write(
            {.first = range.begin,
             .second = range.end - range.begin,
             .pool = thread.textSlot(object.name()),
             .text = flags,
             .stack = thread.stackSlot(from),
             .kind = RecordKind::Map},
            {object.identity.device != 0 ? objectBytes(object.identity) : PayloadBytes()});
        if (isMemory) noteNewMapping(thread.ring().region(), range.begin);
    });
}

void tellOfUnseenSharedMemory(bool isSure) {
    static constinit std::array<std::atomic<bool>, 2> hasTold{};
    if (hasTold[isSure].exchange(true)) return;
    const std::string_view text =
        isSure ? "A System V segment was not recorded, because a seccomp filter may forbid shmctl."
               : "Files in shared memory are not recorded, because a seccomp filter may forbid "
                 "the calls that tell them from other files.";
    record([&](ThreadRecorder& thread) {
        thread.ring().write(
            {.first = isSure, .text = thread.textSlot(text), .kind = RecordKind::Notice});
    });
}

MappingFlags accessOf(int protection) { return protection != PROT_NONE ? mapping::kAccessible : 0; }

[[gnu::noinline]] void recordMmap(AddressRange range, bool isPlaced, int protection, int flags,
                                  int file, off_t offset, const CallSite& from) {
    const bool isShared =
        (flags & MAP_TYPE) == MAP_SHARED || (flags & MAP_TYPE) == MAP_SHARED_VALIDATE;
    MappedObject object;
    std::optional<ArenaOwner> owner;
    if ((flags & MAP_ANONYMOUS) == 0) {
        object.flags = mapping::kFile;
        if (isShared && !describeSharedFile(file, offset, object)) tellOfUnseenSharedMemory(false);
    } else {
        owner.emplace(from);
        object.flags = isShared ? mapping::kShared : 0;
        if ((flags & (MAP_POPULATE | MAP_LOCKED)) != 0 && (flags & MAP_NONBLOCK) == 0 &&
            (protection & PROT_WRITE) != 0)
            object.flags |= mapping::kPopulated;
    }
    recordMapping(range, accessOf(protection) | (isPlaced ? mapping::kPlaced : 0), object, from);
}

void reportPagesOf(const void* start, size_t bytes, const CallSite& from) {
    if (const auto range = rangeOf(start, bytes, from)) reportPagesBeforeTheyGo(*range);
}

[[gnu::always_inline]] inline void* map(void* hint, size_t bytes, int protection, int flags,
                                        int file, off_t offset) {
    const CallSite from = callSite();
    if ((flags & MAP_FIXED) != 0 && !hidingOwnMemory) reportPagesOf(hint, bytes, from);
    void* const start = next().mmap(hint, bytes, protection, flags, file, offset);
    if (const auto range = rangeOf(start, bytes, from); range && !hidingOwnMemory)
        recordMmap(*range, hint != nullptr, protection, flags, file, offset, from);
    noteIfAllocators(noteAllocatorMapped, start, bytes, from);
    return start;
}

std::optional<ReleaseKind> releaseKindOf(int advice) {
    constexpr int kDontNeedLocked = 24;  // MADV_DONTNEED_LOCKED, which older headers lack
    if (advice == MADV_DONTNEED || advice == kDontNeedLocked) return ReleaseKind::AtOnce;
    if (advice == MADV_FREE) return ReleaseKind::Lazily;
    if (advice == MADV_REMOVE) return ReleaseKind::FromAllViews;
    return std::nullopt;
}

// The release is recorded after the call, or a look in between would count the pages again.
int advise(void* start, size_t bytes, int advice, const CallSite& from) {
    const std::optional<ReleaseKind> kind = releaseKindOf(advice);
    const auto range = kind && hasMappedMemory() ? rangeOf(start, bytes, from) : std::nullopt;
    if (range) reportPagesBeforeTheyGo(*range);
    const int result = next().madvise(start, bytes, advice);
    if (kind && range && result == 0)
        recordRange(RecordKind::Release, *range, static_cast<Slot>(*kind));
    return result;
}

}  // namespace

long tidemark::client::adviseBySystemCall(long /*number*/, void* start, size_t bytes, int advice) {
    return advise(start, bytes, advice, callSite());
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,bugprone-reserved-identifier)
extern "C" {

TIDEMARK_HOOK void* mmap(void* hint, size_t bytes, int protection, int flags, int file,
                         off_t offset) noexcept {
    return map(hint, bytes, protection, flags, file, offset);
}

TIDEMARK_HOOK void* mmap64(void* hint, size_t bytes, int protection, int flags, int file,
                           off64_t offset) noexcept {
    return map(hint, bytes, protection, flags, file, offset);
}

TIDEMARK_HOOK int munmap(void* start, size_t bytes) noexcept {
    if (const auto range = rangeOf(start, bytes, callSite())) {
        if (fileStartFor(range->begin).exchange(0) != range->begin) reportPagesBeforeTheyGo(*range);
        noteUnmapping(*range);
        recordRange(RecordKind::Unmap, *range);
    }
    noteIfAllocators(noteAllocatorUnmapped, start, bytes, callSite());
    return next().munmap(start, bytes);
}

TIDEMARK_HOOK int mprotect(void* start, size_t bytes, int protection) noexcept {
    const int result = next().mprotect(start, bytes, protection);
    if (result != 0) return result;
    const CallSite from = callSite();
    if (const auto range = rangeOf(start, bytes, from)) {
        recordRange(RecordKind::Protect, *range, accessOf(protection), &from);
        if ((protection & PROT_WRITE) != 0 && hasMappedMemory())
            noteNewMapping(*openedRegion(), range->begin);
    }
    return result;
}

TIDEMARK_HOOK int madvise(void* start, size_t bytes, int advice) noexcept {
    return advise(start, bytes, advice, callSite());
}

TIDEMARK_HOOK void* mremap(void* start, size_t bytes, size_t newBytes, int flags, ...) noexcept {
    va_list rest;
    va_start(rest, flags);
    void* const target =
        (flags & (MREMAP_FIXED | MREMAP_DONTUNMAP)) != 0 ? va_arg(rest, void*) : nullptr;
    va_end(rest);
    const CallSite from = callSite();
    const bool isRecorded = !isAllocators(from) && !hidingOwnMemory;
    if (isRecorded) {
        if (const size_t kept = wholePages(newBytes); kept < bytes)
            reportPagesOf(static_cast<char*>(start) + kept, bytes - kept, from);
        if ((flags & MREMAP_FIXED) != 0) reportPagesOf(target, newBytes, from);
        const auto address = reinterpret_cast<std::uintptr_t>(start);
        recordRange(RecordKind::RemapBegin, {address, address + wholePages(bytes)});
    }
    noteIfAllocators(noteAllocatorUnmapped, start, bytes, from);
    void* const moved = next().mremap(start, bytes, newBytes, flags, target);
    noteIfAllocators(noteAllocatorMapped, moved, newBytes, from);
    // With an old size of 0, shared memory is mapped a second time.
    const bool keepsSource = (flags & MREMAP_DONTUNMAP) != 0 || bytes == 0;
    if (isRecorded)
        recordRange(
            RecordKind::RemapEnd, pagesAt(moved, newBytes).value_or(AddressRange{}),
            (keepsSource ? mapping::kKeepsSource : 0) | (target != nullptr ? mapping::kPlaced : 0),
            &from);
    return moved;
}

TIDEMARK_HOOK void* shmat(int id, const void* place, int flags) noexcept {
    void* const start = next().shmat(id, place, flags);
    const CallSite from = callSite();
    if (!rangeOf(start, 1, from) || hidingOwnMemory) return start;
    MappedObject object;
    if (!describeSegment(id, object))
        tellOfUnseenSharedMemory(true);
    else if (const auto range = pagesAt(start, object.segmentBytes))
        recordMapping(*range, mapping::kAccessible | (place != nullptr ? mapping::kPlaced : 0),
                      object, from);
    return start;
}

TIDEMARK_HOOK int shmdt(const void* start) noexcept {
    if (const auto first = rangeOf(start, 1, callSite())) {
        askForScan(ScanCause::PagesGo, {});  // only the collector knows the segment's size
        recordRange(RecordKind::Detach, *first);
    }
    return next().shmdt(start);
}

TIDEMARK_HOOK int mlockall(int flags) noexcept { return lockAllOfTheApp(flags); }

// The linker sends the recorder's own calls here, past the hooks.
void* __wrap_mmap(void* hint, size_t bytes, int protection, int flags, int file, off_t offset) {
    return reinterpret_cast<void*>(syscall(SYS_mmap, hint, bytes, protection, flags, file, offset));
}
int __wrap_munmap(void* start, size_t bytes) {
    return static_cast<int>(syscall(SYS_munmap, start, bytes));
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name,bugprone-reserved-identifier)

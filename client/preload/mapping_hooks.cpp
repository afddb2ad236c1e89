// mmap and its kin. As with blocks, a range is given up before the call and taken after it.
#include "client/preload/mapping_hooks.hpp"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <cstdarg>

#include "client/preload/allocator_copies.hpp"
#include "client/preload/hook.hpp"
#include "client/preload/scan_facts.hpp"
#include "client/preload/sparse_ranges.hpp"
#include "client/recorder/memory_locks.hpp"
#include "client/recorder/requester.hpp"

using namespace tidemark::client;

// An allocator's own mappings are counted as the blocks that it makes of them.
bool tidemark::client::isAllocators(const CallSite& from) {
    return isSanitized() || callingAllocator(from);
}

namespace {

// MAP_NORESERVE says that a mapping may stay untouched, but for a small one that hardly matters.
constexpr size_t kLargeIfUnreserved = size_t{4} << 20;

constinit SparseRanges sparseRanges;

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
    if (const auto range = pagesAt(start, bytes); range && !isSanitized())
        if (const auto family = callingAllocator(from)) note(*range, *family);
}

// With a stack only if there is a call site.
void recordRange(RecordKind kind, AddressRange range, MappingUse use = {},
                 const CallSite* from = nullptr, bool isPlaced = false) {
    record([&](ThreadRecorder& thread) {
        thread.ring().write({.first = range.begin,
                             .second = range.end - range.begin,
                             .pool = isPlaced,
                             .text = static_cast<Slot>(use),
                             .stack = from != nullptr ? thread.stackSlot(*from) : Slot{0},
                             .kind = kind});
    });
}

// The collector must see which pages of a sparse range were touched, while they are still there.
void lookBeforeItGoes(AddressRange range) {
    if (sparseRanges.remove(range.begin, range.end))
        ask({RequestKind::LookAtPages, {}, packSpan(range.begin, range.end)});
}

MappingUse useOf(int protection, size_t bytes, int flags = MAP_ANONYMOUS) {
    if ((flags & MAP_ANONYMOUS) == 0) return MappingUse::File;
    if (protection == PROT_NONE) return MappingUse::Inaccessible;
    if ((flags & (MAP_POPULATE | MAP_LOCKED | MAP_HUGETLB)) != 0) return MappingUse::Anonymous;
    const size_t large = (flags & MAP_NORESERVE) != 0 ? kLargeIfUnreserved : kLargeMappingBytes;
    return bytes >= large ? MappingUse::Large : MappingUse::Anonymous;
}

[[gnu::destructor]] void lookBeforeExit() {
    if (sparseRanges.hasHadAny()) ask({RequestKind::LookAtPages});
}

[[gnu::always_inline]] inline void* map(void* hint, size_t bytes, int protection, int flags,
                                        int file, off_t offset) {
    void* const start = next().mmap(hint, bytes, protection, flags, file, offset);
    const CallSite from = callSite();
    if (const auto range = rangeOf(start, bytes, from); range && !hidingOwnMemory) {
        const MappingUse use = useOf(protection, bytes, flags);
        std::optional<ArenaOwner> owner;
        if (use != MappingUse::File) owner.emplace(from);
        if (use == MappingUse::Large) sparseRanges.add(range->begin, range->end);
        recordRange(RecordKind::Map, *range, use, &from, hint != nullptr);
    }
    noteIfAllocators(noteAllocatorMapped, start, bytes, from);
    return start;
}

}  // namespace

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
        lookBeforeItGoes(*range);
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
        const MappingUse use = useOf(protection, bytes);
        if (use == MappingUse::Large) sparseRanges.add(range->begin, range->end);
        recordRange(RecordKind::Protect, *range, use, &from);
    }
    return result;
}

TIDEMARK_HOOK void* mremap(void* start, size_t bytes, size_t newBytes, int flags, ...) noexcept {
    va_list rest;
    va_start(rest, flags);
    void* const target =
        (flags & (MREMAP_FIXED | MREMAP_DONTUNMAP)) != 0 ? va_arg(rest, void*) : nullptr;
    va_end(rest);
    const CallSite from = callSite();
    if (const auto range = rangeOf(start, bytes, from)) {
        lookBeforeItGoes(*range);
        recordRange(RecordKind::Remap, *range);
    }
    noteIfAllocators(noteAllocatorUnmapped, start, bytes, from);
    void* const moved = next().mremap(start, bytes, newBytes, flags, target);
    if (moved == MAP_FAILED) return moved;
    noteIfAllocators(noteAllocatorMapped, moved, newBytes, from);
    // In place, the part that both sizes cover stays as it is.
    const size_t old = wholePages(bytes);
    const size_t now = wholePages(newBytes);
    const size_t kept = moved == start ? std::min(old, now) : 0;
    const auto gone = rangeOf(static_cast<char*>(start) + kept, old - kept, from);
    if (gone && (flags & MREMAP_DONTUNMAP) == 0)
        recordRange(RecordKind::Unmap, *gone, MappingUse::AsRemapped);
    const auto added = rangeOf(static_cast<char*>(moved) + kept, now - kept, from);
    if (added && !hidingOwnMemory) {
        if (now - kept >= kLargeMappingBytes) sparseRanges.add(added->begin, added->end);
        recordRange(RecordKind::Map, *added, MappingUse::AsRemapped, &from,
                    moved == start || target != nullptr);
    }
    return moved;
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

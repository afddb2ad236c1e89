// mmap and its kin. As with blocks, a range is given up before the call and taken after it.
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <cstdarg>

#include "client/preload/hook.hpp"
#include "client/preload/sparse_ranges.hpp"
#include "client/recorder/requester.hpp"
#include "client/stacks/modules.hpp"

using namespace tidemark::client;

namespace {

// MAP_NORESERVE says that a mapping may stay untouched, but for a small one that hardly matters.
constexpr size_t kLargeIfUnreserved = size_t{4} << 20;

constinit SparseRanges sparseRanges;

// An allocator's own mappings are counted as the blocks that it makes of them. Its operator new and
// its background threads call from outside any hook, so the caller's binary is asked for too.
bool isAllocators(const CallSite& from) {
    if (insideAllocatorNow || isSanitized()) return true;
    const auto allocator = findModule(reinterpret_cast<std::uintptr_t>(next().malloc));
    return allocator && from.returnAddress - allocator->begin < allocator->end - allocator->begin;
}

size_t wholePages(size_t bytes) {
    const auto page = static_cast<size_t>(getpagesize());
    return (bytes + page - 1) / page * page;
}

void recordRange(RecordKind kind, const void* start, size_t bytes, const CallSite& from,
                 MappingUse use = {}) {
    const auto page = static_cast<std::uintptr_t>(getpagesize());
    const auto address = reinterpret_cast<std::uintptr_t>(start);
    // The kernel refuses these.
    if (address % page != 0 || bytes == 0 || bytes > std::uint64_t{1} << 47) return;
    if (isAllocators(from) || (hidingOwnMemory && kind == RecordKind::Map)) return;
    if (use == MappingUse::Large ||
        (use == MappingUse::AsRemapped && kind == RecordKind::Map && bytes >= kLargeMappingBytes))
        sparseRanges.add(address, address + bytes);
    if ((kind == RecordKind::Remap ||
         (kind == RecordKind::Unmap && use != MappingUse::AsRemapped)) &&
        sparseRanges.remove(address, address + bytes))
        ask({RequestKind::LookAtPages, {}, packSpan(address, address + bytes)});
    const bool needsStack = kind == RecordKind::Map || kind == RecordKind::Protect;
    record([&](ThreadRecorder& thread) {
        thread.ring().write({.first = address,
                             .second = wholePages(bytes),
                             .text = static_cast<Slot>(use),
                             .stack = needsStack ? thread.stackSlot(from) : Slot{0},
                             .kind = kind});
    });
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
    recordRange(RecordKind::Map, start, bytes, callSite(), useOf(protection, bytes, flags));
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
    recordRange(RecordKind::Unmap, start, bytes, callSite());
    return next().munmap(start, bytes);
}

TIDEMARK_HOOK int mprotect(void* start, size_t bytes, int protection) noexcept {
    const int result = next().mprotect(start, bytes, protection);
    if (result == 0)
        recordRange(RecordKind::Protect, start, bytes, callSite(), useOf(protection, bytes));
    return result;
}

TIDEMARK_HOOK void* mremap(void* start, size_t bytes, size_t newBytes, int flags, ...) noexcept {
    va_list rest;
    va_start(rest, flags);
    void* const target =
        (flags & (MREMAP_FIXED | MREMAP_DONTUNMAP)) != 0 ? va_arg(rest, void*) : nullptr;
    va_end(rest);
    const CallSite from = callSite();
    recordRange(RecordKind::Remap, start, bytes, from);
    void* const moved = next().mremap(start, bytes, newBytes, flags, target);
    if (moved == MAP_FAILED) return moved;
    // In place, the part that both sizes cover stays as it is.
    const size_t old = wholePages(bytes);
    const size_t now = wholePages(newBytes);
    const size_t kept = moved == start ? std::min(old, now) : 0;
    if ((flags & MREMAP_DONTUNMAP) == 0)
        recordRange(RecordKind::Unmap, static_cast<char*>(start) + kept, old - kept, from,
                    MappingUse::AsRemapped);
    recordRange(RecordKind::Map, static_cast<char*>(moved) + kept, now - kept, from,
                MappingUse::AsRemapped);
    return moved;
}

// The linker sends the recorder's own calls here, past the hooks.
void* __wrap_mmap(void* hint, size_t bytes, int protection, int flags, int file, off_t offset) {
    return reinterpret_cast<void*>(syscall(SYS_mmap, hint, bytes, protection, flags, file, offset));
}
int __wrap_munmap(void* start, size_t bytes) {
    return static_cast<int>(syscall(SYS_munmap, start, bytes));
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name,bugprone-reserved-identifier)

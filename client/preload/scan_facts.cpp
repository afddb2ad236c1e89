#include "client/preload/scan_facts.hpp"

#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <link.h>
#include <malloc.h>
#include <ucontext.h>
#include <unistd.h>
#include <cstring>

#include "client/preload/attachment.hpp"
#include "client/preload/fiber_hooks.hpp"
#include "client/preload/hook.hpp"
#include "client/preload/mapping_hooks.hpp"
#include "client/preload/trampoline.hpp"
#include "client/stacks/modules.hpp"

namespace tidemark::client {

constinit ScanFacts scanFacts{};
constinit thread_local const void* volatile resizedBlock = nullptr;

namespace {

// A thread's descriptor lies above its stack, except for the first thread's.
void noteOtherStack(const void* stack, std::uintptr_t stackPointer) {
    const auto descriptor = reinterpret_cast<std::uintptr_t>(__builtin_thread_pointer());
    const AddressRange frames{stackPointer, descriptor > stackPointer ? descriptor : UINTPTR_MAX};
    if (frames.contains(reinterpret_cast<std::uintptr_t>(stack))) scanFacts.nestsStacks = true;
}

std::int64_t offsetFromThreadPointer(const volatile void* variable) {
    return static_cast<const volatile char*>(variable) -
           static_cast<const char*>(__builtin_thread_pointer());
}

// The variables of a binary that was opened later may lie anywhere, and elsewhere for each thread.
bool isBelowThreadPointer(const void* variables) {
    constexpr std::int64_t kMostStaticBytes = std::int64_t{16} << 20;
    const std::int64_t offset = offsetFromThreadPointer(variables);
    return variables != nullptr &&
           (!isAttachedCopy() || (offset < 0 && offset > -kMostStaticBytes));
}

void findTlsBlocks() {
    ScanFacts::TlsBlock* block = scanFacts.tlsBlocks.data();
    dl_iterate_phdr(
        [](dl_phdr_info* binary, std::size_t /*size*/, void* cursor) {
            auto*& unused = *static_cast<ScanFacts::TlsBlock**>(cursor);
            for (const Elf64_Phdr& segment : std::span(binary->dlpi_phdr, binary->dlpi_phnum))
                if (segment.p_type == PT_TLS && isBelowThreadPointer(binary->dlpi_tls_data))
                    *unused++ = {
                        binary->dlpi_addr + segment.p_vaddr,
                        static_cast<std::uint64_t>(-offsetFromThreadPointer(binary->dlpi_tls_data)),
                        segment.p_memsz};
            return static_cast<int>(unused == scanFacts.tlsBlocks.end());
        },
        &block);
}

bool isGlibcBehindMalloc() {
    const auto binary = findModule(scanFacts.mallocAddress);
    return binary && (AddressRange{binary->begin, binary->end}.contains(scanFacts.libcAddress) ||
                      std::strstr(binary->path, "libc_malloc_debug") != nullptr);
}

void findUnhookedFunctions() {
    ScanFacts::UnhookedFunction* unused = scanFacts.unhookedFunctions.data();
    const auto find = [&](std::initializer_list<std::string_view> names, bool frees) {
        for (const std::string_view name : names) {
            *unused = {reinterpret_cast<std::uintptr_t>(dlsym(RTLD_NEXT, name.data())), {}, frees};
            std::ranges::copy(name, unused->name.begin());
            if (unused->address != 0) ++unused;
        }
    };
    find({"malloc", "calloc", "posix_memalign"}, false);
    find({"free", "realloc"}, true);
    if (scanFacts.mallocFamily == AllocatorFamily::Glibc) return;
    find({"mallocx", "mi_malloc", "mi_zalloc", "mi_calloc", "mi_malloc_aligned", "mi_new",
          "mi_heap_malloc", "tc_malloc", "tc_calloc", "tc_memalign", "tc_new"},
         false);
    find({"dallocx", "sdallocx", "rallocx", "xallocx", "mi_free", "mi_free_size", "mi_realloc",
          "tc_free", "tc_free_sized", "tc_realloc", "tc_delete"},
         true);
}

// A thread that cannot have the table, as in a signal handler or after a fork, gives up all ranges.
// The allocator's memory is then scanned, which can hide a leak but never invents one.
template <class Change>
void changeAllocatorRanges(Change change) {
    static constinit std::atomic<bool> isTaken = false;
    constexpr int kTries = 1 << 22;
    for (int tries = 0; !scanFacts.hasLostAllocatorRanges; ++tries) {
        if (!isTaken.exchange(true)) {
            change();
            return isTaken.store(false);
        }
        if (tries == kTries) scanFacts.hasLostAllocatorRanges = true;
        __builtin_ia32_pause();
    }
}

std::span<ScanFacts::Range> allocatorRanges() {
    return std::span(scanFacts.allocatorRanges).first(scanFacts.allocatorRangesUsed);
}

// The scanner may stop this thread at any point, and must never find too large a range.
void clearEntry(ScanFacts::Range& entry) {
    entry.end = 0;
    std::atomic_signal_fence(std::memory_order_seq_cst);
    entry.begin = 0;
}

void addRange(ScanFacts::Range range) {
    const std::span ranges = allocatorRanges();
    ScanFacts::Range* before = nullptr;
    ScanFacts::Range* after = nullptr;
    for (ScanFacts::Range& entry : ranges) {
        if (entry.family == range.family && entry.end == range.begin) before = &entry;
        if (entry.family == range.family && entry.begin == range.end) after = &entry;
    }
    if (before != nullptr) {
        before->end = after != nullptr ? after->end : range.end;
        if (after != nullptr) clearEntry(*after);
        return;
    }
    if (after != nullptr) return void(after->begin = range.begin);
    const std::size_t unused =
        std::ranges::find(ranges, 0, &ScanFacts::Range::end) - ranges.begin();
    if (unused == scanFacts.allocatorRanges.size()) return;
    scanFacts.allocatorRanges[unused] = {range.begin, 0, range.family};
    std::atomic_signal_fence(std::memory_order_seq_cst);
    scanFacts.allocatorRanges[unused].end = range.end;
    if (unused == ranges.size()) ++scanFacts.allocatorRangesUsed;
}

void removeRange(AddressRange range) {
    for (ScanFacts::Range& entry : allocatorRanges()) {
        const ScanFacts::Range had = entry;
        if (had.begin >= range.end || had.end <= range.begin) continue;
        clearEntry(entry);
        if (had.begin < range.begin) addRange({had.begin, range.begin, had.family});
        if (range.end < had.end) addRange({range.end, had.end, had.family});
    }
}

}  // namespace

void gatherScanFacts() {
    scanFacts.mallocAddress = reinterpret_cast<std::uintptr_t>(next().malloc);
    scanFacts.libcAddress = reinterpret_cast<std::uintptr_t>(gnu_get_libc_version());
    scanFacts.threadHomeOffset = offsetFromThreadPointer(&threadHome);
    scanFacts.threadHomeBytes = sizeof(ThreadHome);
    scanFacts.resizedBlockOffset = offsetFromThreadPointer(&resizedBlock);
    // glibc describes the field to debuggers by its bits, its count and its offset.
    if (const void* const field = dlsym(RTLD_NEXT, "_thread_db_pthread_tid"))
        scanFacts.threadIdOffset = static_cast<const std::uint32_t*>(field)[2];
    findTlsBlocks();
    if (scanFacts.mallocFamily == AllocatorFamily::Glibc && !isGlibcBehindMalloc())
        noteFamilyOfMalloc(AllocatorFamily::Other);
    if (!scanFacts.hasHookedMalloc) findUnhookedFunctions();
    while (dlerror() != nullptr) continue;
}

void noteFamilyOfMalloc(AllocatorFamily family) {
    changeAllocatorRanges([=] {
        for (ScanFacts::Range& entry : allocatorRanges())
            if (entry.family == scanFacts.mallocFamily) entry.family = family;
    });
    scanFacts.mallocFamily = family;
}

void noteAllocatorMapped(AddressRange range, AllocatorFamily family) {
    changeAllocatorRanges([=] {
        removeRange(range);
        addRange({range.begin, range.end, family});
    });
}

void noteAllocatorUnmapped(AddressRange range, AllocatorFamily /*family*/) {
    changeAllocatorRanges([=] { removeRange(range); });
}

}  // namespace tidemark::client

using namespace tidemark::client;

TIDEMARK_TRAMPOLINE(makecontext, call) {
    auto* const context = reinterpret_cast<ucontext_t*>(call.arguments[0]);
    noteOtherStack(context->uc_stack.ss_sp, call.stackPointer());
    noteNewFiber(*context, call.arguments[1]);
    return next().makecontext;
}

TIDEMARK_TRAMPOLINE(sigaltstack, call) {
    if (const auto* const stack = reinterpret_cast<const stack_t*>(call.arguments[0]))
        noteOtherStack(stack->ss_sp, call.stackPointer());
    return next().sigaltstack;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved
extern "C" {

TIDEMARK_HOOK size_t malloc_usable_size(void* block) noexcept {
    if (!scanFacts.usesSlack && !insideAllocatorNow) scanFacts.usesSlack = true;
    return next().usableSize(block);
}

TIDEMARK_HOOK void* sbrk(intptr_t bytes) noexcept {
    if (bytes > 0 && !isAllocators(callSite())) scanFacts.hasMovedBreak = true;
    return next().sbrk(bytes);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

// The malloc family. Each call is forwarded to whichever allocator the program uses.
#include "client/preload/malloc_hooks.hpp"

#include <gnu/libc-version.h>
#include <malloc.h>
#include <sys/auxv.h>
#include <cstdlib>
#include <memory>

#include "client/preload/hook.hpp"
#include "client/preload/new_blocks.hpp"
#include "client/preload/sampled_blocks.hpp"
#include "client/preload/scan_facts.hpp"
#include "client/preload/teardown_watch.hpp"
#include "client/recorder/page_looks.hpp"
#include "client/stacks/modules.hpp"

namespace tidemark::client {

constinit AddressRange mallocCode;
constinit thread_local AllocatorCall insideAllocatorNow;
constinit thread_local const void* lastBlock = nullptr;

namespace {

std::uint64_t addressOf(const void* block) { return reinterpret_cast<std::uintptr_t>(block); }

constinit AddressRange loaderCode;
constinit SampledBlocks sampledBlocks;
constinit std::atomic<const void*> ownBlock = nullptr;
// A peak may end when this block is freed, and the pages of new mappings are part of that peak.
constinit std::atomic<const void*> latestLargeBlock = nullptr;
constexpr std::size_t kLargeBlockBytes = std::size_t{1} << 20;
constinit std::atomic<bool> isSampling = false;
// While sampling, glibc's functions. They call no hook, so a block that is left out can go straight
// to them.
constinit std::atomic<void* (*)(std::size_t)> plainMalloc = nullptr;
constinit std::atomic<void (*)(void*)> plainFree = nullptr;

[[gnu::constructor]] void findLoader() {
    const ErrnoGuard keepErrno;
    if (const auto loader = findModule(getauxval(AT_BASE)))
        loaderCode = {loader->begin, loader->end};
}

bool isPassedOver() { return insideAllocatorNow || isSanitized(); }

[[gnu::noinline]] void recordFailure(std::size_t size, const CallSite& from) {
    record([&](ThreadRecorder& thread) {
        thread.ring().write({.first = size,
                             .pool = kMallocPoolSlot,
                             .stack = thread.stackSlot(from),
                             .kind = RecordKind::OutOfMemory});
    });
}

inline bool isLeftOut(const void* block) {
    return isSampling.load(std::memory_order_relaxed) && !sampledBlocks.mayHold(addressOf(block));
}

// Returns false for a block that sampling has left out.
bool forgetSample(ThreadRecorder& thread, const void* block) {
    return !thread.sampler().isOn() || sampledBlocks.remove(addressOf(block));
}

[[gnu::always_inline]] inline void writeMalloc(ThreadRecorder& thread, const void* block,
                                               std::size_t size, const CallSite& from) {
    Record event{.first = addressOf(block), .second = size, .pool = kMallocPoolSlot};
    if (thread.sampler().isOn()) {
        const std::optional<unsigned> logWeight = thread.sampler().draw(size);
        if (!logWeight) return;
        event.text = static_cast<Slot>(*logWeight);
        event.kind = RecordKind::AllocateSampled;
    }
    if (hidingOwnMemory) [[unlikely]] {
        thread.ring().region().hiddenAllocations.fetch_add(1);
        return;
    }
    if (thread.ring().skipsAllocation()) return;
    if (thread.sampler().isOn()) sampledBlocks.add(event.first);
    event.stack = thread.stackSlotInPlace(from);
    thread.ring().write(event);
}

[[gnu::always_inline]] inline void writeFree(ThreadRecorder& thread, const void* block) {
    if (!forgetSample(thread, block)) return;
    const RecordKind kind = thread.sampler().isOn() ? RecordKind::FreeSampled : RecordKind::Free;
    thread.ring().write({.first = addressOf(block), .pool = kMallocPoolSlot, .kind = kind});
}

}  // namespace

void ignoreNextFreeOf(const void* block) { ownBlock.store(block); }

void beginSampling() {
    isSampling.store(true);
    const auto libc = findModule(reinterpret_cast<std::uintptr_t>(gnu_get_libc_version()));
    if (!libc || scanFacts.hasHookedGlibc) return;
    const AddressRange code{libc->begin, libc->end};
    if (code.contains(reinterpret_cast<std::uintptr_t>(next().malloc))) plainMalloc = next().malloc;
    if (code.contains(reinterpret_cast<std::uintptr_t>(next().free))) plainFree = next().free;
}

void endSampling() {
    if (isSampling.exchange(false)) std::construct_at(&sampledBlocks);
}

void stopCallingGlibcDirectly() {
    plainMalloc = nullptr;
    plainFree = nullptr;
}

void recordMalloc(const void* block, std::size_t size, const CallSite& from) {
    if (isPassedOver()) return;
    if (block == nullptr) [[unlikely]] {
        if (size != 0) recordFailure(size, from);
        return;
    }
    lastBlock = block;
    if (size >= kLargeBlockBytes) [[unlikely]]
        latestLargeBlock.store(block, std::memory_order_relaxed);
    countAllocationForTeardown();
    record([&](ThreadRecorder& thread) { writeMalloc(thread, block, size, from); },
           IfAbandoned::DropsABlock);
}

void recordFree(const void* block) {
    if (block == nullptr || isLeftOut(block) || isPassedOver()) return;
    if (block == ownBlock.load(std::memory_order_relaxed)) [[unlikely]]
        return ownBlock.store(nullptr);
    if (block == latestLargeBlock.load(std::memory_order_relaxed)) [[unlikely]] {
        latestLargeBlock.store(nullptr, std::memory_order_relaxed);
        lookAtNewMappings();
    }
    countFreeForTeardown();
    record([=](ThreadRecorder& thread) { writeFree(thread, block); }, IfAbandoned::NeverHappens);
}

void recordFreeIfLive(const void* block) {
    if (block == nullptr || isLeftOut(block)) return;
    record(
        [=](ThreadRecorder& thread) {
            if (!forgetSample(thread, block)) return;
            thread.ring().write({.first = addressOf(block),
                                 .pool = kMallocPoolSlot,
                                 .kind = RecordKind::FreeSampled});
        },
        IfAbandoned::NeverHappens);
}

void noteIfFromLoader(const void* caller) {
    if (loaderCode.contains(addressOf(caller))) binariesLoaded.fetch_add(1);
}

bool beginResize(const void* block, bool mayBeUnrecorded) {
    bool begun = false;
    if (block == nullptr || isLeftOut(block) || isPassedOver()) return begun;
    record([&](ThreadRecorder& thread) {
        begun = forgetSample(thread, block);
        if (!begun) return;
        thread.ring().write({.first = addressOf(block),
                             .second = thread.sampler().isOn() || mayBeUnrecorded,
                             .pool = kMallocPoolSlot,
                             .kind = RecordKind::ResizeBegin});
    });
    return begun;
}

void endResize(const void* block, bool begun, const void* resized, bool isKeptIfNull) {
    ResizeOutcome outcome = resized == block ? ResizeOutcome::InPlace : ResizeOutcome::Moved;
    if (resized == nullptr && isKeptIfNull) outcome = ResizeOutcome::Unchanged;
    if (block != nullptr && outcome != ResizeOutcome::Unchanged) --freeStreak.blocks;
    if (!begun) return;
    record([=](ThreadRecorder& thread) {
        if (outcome == ResizeOutcome::Unchanged && thread.sampler().isOn())
            sampledBlocks.add(addressOf(block));
        thread.ring().write({.first = static_cast<std::uint64_t>(outcome),
                             .pool = kMallocPoolSlot,
                             .kind = RecordKind::ResizeEnd});
    });
}

namespace {

template <bool IsZeroed = false, class Function, class... Arguments>
[[gnu::always_inline]] inline void* allocate(Function* function, std::size_t size,
                                             Arguments... arguments) {
    if (insideAllocatorNow.encloses(kBehindMalloc, mallocCode)) [[unlikely]]
        return function(arguments...);
    void* const block = insideAllocator([&] { return function(arguments...); });
    if (!IsZeroed) clearNewBlock(block, size);
    return recorded(block, size);
}

[[gnu::noinline]] void release(void* block) {
    if (insideAllocatorNow.hasJumpedHere()) [[unlikely]]
        return next().free(block);
    recordFree(block);
    insideAllocator([&] { next().free(block); });
}

// One that changes nothing still counts as a free and an allocation, as it does for valgrind.
[[gnu::always_inline]] inline void* reallocate(void* block, std::size_t size) {
    if (insideAllocatorNow) [[unlikely]]
        return next().realloc(block, size);
    resizedBlock = block;
    const std::size_t keptBytes = block != nullptr ? usableSizeOf(block, size) : 0;
    const bool begun = beginResize(block);
    void* const resized = insideAllocator([&] { return next().realloc(block, size); });
    endResize(block, begun, resized, size != 0);
    clearNewBlock(resized, size, keptBytes);
    recorded(resized, size);
    resizedBlock = nullptr;
    return resized;
}

}  // namespace
}  // namespace tidemark::client

using namespace tidemark::client;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved
extern "C" {

TIDEMARK_HOOK void* malloc(size_t size) noexcept {
    const auto plain = plainMalloc.load(std::memory_order_relaxed);
    if (plain == nullptr || !samplingSkips(size)) return allocate(next().malloc, size, size);
    void* const block = plain(size);
    if (block == nullptr) [[unlikely]]
        recordMalloc(block, size, callSite());
    return block;
}

TIDEMARK_HOOK void* calloc(size_t count, size_t size) noexcept {
    noteIfFromLoader(__builtin_return_address(0));
    size_t bytes = 0;
    if (__builtin_mul_overflow(count, size, &bytes)) bytes = SIZE_MAX;
    return allocate<true>(next().calloc, bytes, count, size);
}

TIDEMARK_HOOK void* realloc(void* block, size_t size) noexcept { return reallocate(block, size); }

// Not forwarded: an allocator that lacks it would get glibc's, which is only this.
TIDEMARK_HOOK void* reallocarray(void* block, size_t count, size_t size) noexcept {
    size_t bytes = 0;
    if (!__builtin_mul_overflow(count, size, &bytes)) return reallocate(block, bytes);
    errno = ENOMEM;
    return nullptr;
}

TIDEMARK_HOOK void* aligned_alloc(size_t alignment, size_t size) noexcept {
    return allocate(next().alignedAlloc, size, alignment, size);
}

TIDEMARK_HOOK void* memalign(size_t alignment, size_t size) noexcept {
    return allocate(next().memalign, size, alignment, size);
}

TIDEMARK_HOOK void* valloc(size_t size) noexcept { return allocate(next().valloc, size, size); }

TIDEMARK_HOOK void* pvalloc(size_t size) noexcept { return allocate(next().pvalloc, size, size); }

TIDEMARK_HOOK int posix_memalign(void** block, size_t alignment, size_t size) noexcept {
    const int error = insideAllocator([&] { return next().posixMemalign(block, alignment, size); });
    if (error == 0 && !insideAllocatorNow) clearNewBlock(*block, size);
    if (error != EINVAL) recordMalloc(error == 0 ? *block : nullptr, size, callSite());
    return error;
}

TIDEMARK_HOOK void free(void* block) noexcept {
    const auto plain = plainFree.load(std::memory_order_relaxed);
    if (plain != nullptr && !sampledBlocks.mayHold(addressOf(block))) return plain(block);
    release(block);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

// The malloc family. Each call is forwarded to whichever allocator the program uses.
#include <malloc.h>
#include <sys/auxv.h>
#include <cstdlib>

#include "client/preload/hook.hpp"
#include "client/stacks/modules.hpp"

namespace tidemark::client {

constinit thread_local bool insideAllocatorNow = false;
constinit thread_local const void* lastBlock = nullptr;

namespace {

std::uint64_t addressOf(const void* block) { return reinterpret_cast<std::uintptr_t>(block); }

constinit AddressRange loaderCode;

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

// False for most blocks that sampling has left out.
bool mayBeRecorded(ThreadRecorder& thread, const void* block) {
    return !thread.sampler().isOn() || thread.ring().region().sampled.mayHold(addressOf(block));
}

}  // namespace

void recordMalloc(const void* block, std::size_t size, const CallSite& from) {
    if (isPassedOver()) return;
    if (block == nullptr) [[unlikely]] {
        if (size != 0) recordFailure(size, from);
        return;
    }
    lastBlock = block;
    record([&](ThreadRecorder& thread) {
        if (hidingOwnMemory) [[unlikely]] {
            thread.ring().region().hiddenAllocations.fetch_add(1);
            return;
        }
        Record event{.first = addressOf(block), .second = size, .pool = kMallocPoolSlot};
        if (thread.sampler().isOn()) {
            const std::optional<unsigned> logWeight = thread.sampler().draw(size);
            if (!logWeight) return;
            event.text = static_cast<Slot>(*logWeight);
            event.kind = RecordKind::AllocateSampled;
        }
        if (thread.ring().skipsAllocation()) return;
        if (thread.sampler().isOn()) thread.ring().region().sampled.add(event.first);
        event.stack = thread.stackSlot(from);
        thread.ring().write(event);
    });
}

void recordFree(const void* block) {
    if (block == nullptr || isPassedOver()) return;
    record([=](ThreadRecorder& thread) {
        if (!mayBeRecorded(thread, block)) return;
        thread.ring().write(
            {.first = addressOf(block),
             .pool = kMallocPoolSlot,
             .kind = thread.sampler().isOn() ? RecordKind::FreeSampled : RecordKind::Free});
    });
}

namespace {

template <class Function, class... Arguments>
[[gnu::always_inline]] inline void* allocate(Function* function, std::size_t size,
                                             Arguments... arguments) {
    void* const block = insideAllocator([&] { return function(arguments...); });
    recordMalloc(block, size, callSite());
    return block;
}

// The loader gets each binary's description from calloc, before it maps the binary.
void noteIfFromLoader(const void* caller) {
    if (loaderCode.contains(addressOf(caller))) binariesLoaded.fetch_add(1);
}

// Another thread can be given the old address before realloc returns. Returns whether to end it.
bool beginResize(const void* block) {
    bool begun = false;
    if (block == nullptr || isPassedOver()) return begun;
    record([&](ThreadRecorder& thread) {
        begun = mayBeRecorded(thread, block);
        if (!begun) return;
        thread.ring().write({.first = addressOf(block),
                             .second = thread.sampler().isOn(),
                             .pool = kMallocPoolSlot,
                             .kind = RecordKind::ResizeBegin});
    });
    return begun;
}

// One that changes nothing still counts as a free and an allocation, as it does for valgrind.
[[gnu::always_inline]] inline void* reallocate(void* block, std::size_t size) {
    const bool begun = beginResize(block);
    void* const resized = insideAllocator([&] { return next().realloc(block, size); });
    if (begun)
        record([=](ThreadRecorder& thread) {
            ResizeOutcome outcome =
                resized == block ? ResizeOutcome::InPlace : ResizeOutcome::Moved;
            if (resized == nullptr && size != 0) outcome = ResizeOutcome::Unchanged;
            thread.ring().write({.first = static_cast<std::uint64_t>(outcome),
                                 .pool = kMallocPoolSlot,
                                 .kind = RecordKind::ResizeEnd});
        });
    recordMalloc(resized, size, callSite());
    return resized;
}

}  // namespace
}  // namespace tidemark::client

using namespace tidemark::client;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved
extern "C" {

TIDEMARK_HOOK void* malloc(size_t size) noexcept { return allocate(next().malloc, size, size); }

TIDEMARK_HOOK void* calloc(size_t count, size_t size) noexcept {
    noteIfFromLoader(__builtin_return_address(0));
    size_t bytes = 0;
    if (__builtin_mul_overflow(count, size, &bytes)) bytes = SIZE_MAX;
    return allocate(next().calloc, bytes, count, size);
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
    if (error != EINVAL) recordMalloc(error == 0 ? *block : nullptr, size, callSite());
    return error;
}

TIDEMARK_HOOK void free(void* block) noexcept {
    recordFree(block);
    insideAllocator([&] { next().free(block); });
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

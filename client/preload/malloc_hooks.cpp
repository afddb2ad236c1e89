// The malloc family. Each call is forwarded to whichever allocator the program uses.
#include <malloc.h>
#include <cstdlib>

#include "client/preload/hook.hpp"

namespace tidemark::client {

constinit thread_local HookStatus hookStatus{};

void recordMalloc(const void* block, std::size_t size, const CallSite& from) {
    if (block == nullptr || hookStatus.inAllocator || isSanitized()) return;
    hookStatus.lastBlock = block;
    record([&](ThreadRecorder& thread) {
        thread.ring().write({.first = reinterpret_cast<std::uintptr_t>(block),
                             .second = size,
                             .pool = kMallocPoolSlot,
                             .stack = thread.stackSlot(from),
                             .kind = RecordKind::Allocate});
    });
}

void recordFree(const void* block, RecordKind kind) {
    if (block == nullptr || hookStatus.inAllocator || isSanitized()) return;
    record([=](ThreadRecorder& thread) {
        thread.ring().write({.first = reinterpret_cast<std::uintptr_t>(block),
                             .pool = kMallocPoolSlot,
                             .kind = kind});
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

// The free comes first, since another thread can be given the address before realloc returns.
[[gnu::always_inline]] inline void* reallocate(void* block, std::size_t size) {
    recordFree(block, RecordKind::FreeToResize);
    void* const resized = allocate(next().realloc, size, block, size);
    if (resized == nullptr && size != 0) recordFree(block, RecordKind::ResizeFailed);
    return resized;
}

}  // namespace
}  // namespace tidemark::client

using namespace tidemark::client;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved
extern "C" {

TIDEMARK_HOOK void* malloc(size_t size) noexcept { return allocate(next().malloc, size, size); }

TIDEMARK_HOOK void* calloc(size_t count, size_t size) noexcept {
    return allocate(next().calloc, count * size, count, size);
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
    if (error == 0) recordMalloc(*block, size, callSite());
    return error;
}

TIDEMARK_HOOK void free(void* block) noexcept {
    recordFree(block);
    insideAllocator([&] { next().free(block); });
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

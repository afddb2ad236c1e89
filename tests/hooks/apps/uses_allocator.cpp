// Calls all of an allocator's own functions, and prints what it holds in the end. It is built for
// each allocator, as a program or as a plug-in.
//   PROGRAM random|threads|child|exception|mappings|heaps|slack|arena|brief|large
#include <malloc.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <new>
#include <random>
#include <string_view>
#include <thread>

#if defined(USES_JEMALLOC)
#include <jemalloc/jemalloc.h>
#define OWN(function) function
#elif defined(USES_PREFIXED)
#define OWN(function) some_##function
// NOLINTBEGIN(readability-identifier-naming): jemalloc's names
extern "C" {
void* some_malloc(size_t size);
void* some_calloc(size_t count, size_t size);
void* some_realloc(void* block, size_t size);
int some_posix_memalign(void** block, size_t alignment, size_t size);
void some_free(void* block);
void* some_mallocx(size_t size, int flags);
void* some_rallocx(void* block, size_t size, int flags);
size_t some_xallocx(void* block, size_t size, size_t extra, int flags);
void some_dallocx(void* block, int flags);
size_t some_malloc_usable_size(void* block);
}
// NOLINTEND(readability-identifier-naming)
#elif defined(USES_TCMALLOC)
#include <gperftools/tcmalloc.h>
#define OWN(function) tc_##function
#elif defined(USES_MIMALLOC)
#include <mimalloc.h>
#define OWN(function) mi_##function
#else
#define OWN(function) function
#endif

// Link-time optimisation copies malloc into its callers, which then call what lies behind it.
#if defined(USES_INLINED)
extern "C" void* je_malloc_default(size_t size);  // NOLINT(readability-identifier-naming)
#endif

struct Held {
    void* block;
    size_t size;
};
std::array<std::array<Held, 200>, 4> held;  // one row for each thread
void* kept;
void* volatile passing;

namespace {

using Random = std::mt19937;

void* allocate(size_t size, Random& random) {
    void* block = nullptr;
    switch (random() % 8) {
        case 0: return OWN(calloc)(size / 4, 4);
        case 1: return OWN(posix_memalign)(&block, 64, size) == 0 ? block : nullptr;
        case 2: return OWN(realloc)(nullptr, size);
#if defined(USES_JEMALLOC) || defined(USES_PREFIXED)
        case 3: return OWN(mallocx)(size, 0);
#if defined(USES_INLINED)
        case 4: return je_malloc_default(size);
#endif
#elif defined(USES_TCMALLOC)
        case 3: return tc_memalign(256, size);
        case 4: return tc_newarray_nothrow(size, std::nothrow);
        case 5: return tc_new(size);
#elif defined(USES_MIMALLOC)
        case 3: return mi_malloc_aligned(size, 256);
        case 4: return mi_heap_mallocn(mi_heap_get_default(), 4, size / 4);
        case 5: return mi_new_n(size / 2, 2);
        case 6: return mi_heap_zalloc_aligned(mi_heap_get_default(), size, 32);
#endif
        default: return OWN(malloc)(size);
    }
}

void release(const Held& old, [[maybe_unused]] Random& random) {
#if defined(USES_JEMALLOC) || defined(USES_PREFIXED)
    if (random() % 2 == 0) return OWN(dallocx)(old.block, 0);
#elif defined(USES_TCMALLOC)
    if (random() % 2 == 0) return tc_deletearray(old.block);
#elif defined(USES_MIMALLOC)
    if (random() % 2 == 0) return mi_free_size(old.block, old.size);
#endif
    OWN(free)(old.block);
}

Held resize(const Held& old, size_t size, Random& random) {
    switch (random() % 3) {
#if defined(USES_JEMALLOC) || defined(USES_PREFIXED)
        case 0: return {OWN(rallocx)(old.block, size, 0), size};
        case 1: return {old.block, OWN(xallocx)(old.block, size, 0, 0) >= size ? size : old.size};
#elif defined(USES_MIMALLOC)
        case 0: return {mi_heap_reallocn(mi_heap_get_default(), old.block, size / 4, 4), size};
        case 1: return {old.block, mi_expand(old.block, size) != nullptr ? size : old.size};
#endif
        default: return {OWN(realloc)(old.block, size), size};
    }
}

void churn(size_t row) {
    Random random(row);
    for (int step = 0; step < 2000; ++step) {
        Held& slot = held[row][random() % held[row].size()];
        const size_t size = 4 * (2 + random() % (random() % 50 == 0 ? 20000 : 100));
        if (slot.block == nullptr) {
            slot = {allocate(size, random), size};
        } else if (random() % 2 == 0) {
            slot = resize(slot, size, random);
        } else {
            release(slot, random);
            slot = {};
        }
    }
}

// The stack and the registers keep no pointer to the block.
[[gnu::noinline]] void loseABlock() {
    std::thread([] {
        passing = OWN(malloc)(7777);
        passing = nullptr;
    }).join();
}

void* reserve;

void giveUp() {
    ::operator delete(reserve);
    reserve = nullptr;
    std::set_new_handler(nullptr);
}

void failToAllocate() {
    reserve = ::operator new(5555);
    std::set_new_handler(giveUp);
    try {
        passing = ::operator new (size_t{1} << 50);
    } catch (const std::bad_alloc&) {
        kept = ::operator new (3333, std::align_val_t{128});
    }
    ::operator delete[](::operator new[](100), 100);
}

// The blocks are held only by a mapping, and by a block of another allocator.
void holdThroughOthers() {
    auto* const mapping = static_cast<void**>(mmap(
        nullptr, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0));
    auto* const own = static_cast<void**>(mapping[5] = OWN(malloc)(1000));
    auto* const plain = static_cast<void**>(own[5] = std::malloc(2000));
    plain[5] = OWN(malloc)(3000);
    kept = mapping;
}

void holdInSlack() {
    auto* const block = static_cast<void**>(kept = OWN(malloc)(1030));
#if defined(USES_TCMALLOC)
    const size_t usable = tc_malloc_size(block);
#else
    const size_t usable = OWN(malloc_usable_size)(block);
#endif
    block[usable / 8 - 1] = OWN(malloc)(500);
}

#if defined(USES_MIMALLOC)
void destroyHeaps() {
    for (int round = 0; round < 3; ++round) {
        mi_heap_t* const heap = mi_heap_new();
        for (size_t size = 24; size < 3000; size += 40) {
            passing = mi_heap_malloc(heap, size);
            passing = mi_heap_malloc_aligned(heap, size, 512);
        }
        mi_heap_destroy(heap);
    }
    mi_heap_t* const heap = mi_heap_new();
    kept = mi_heap_strdup(heap, "twelve bytes");
    mi_heap_delete(heap);
}

void allocateInOwnMapping() {
    constexpr size_t kAlignment = size_t{64} << 20;
    auto* const mapping = static_cast<char*>(
        mmap(nullptr, 3 * kAlignment, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    mi_arena_id_t arena{};
    mi_manage_os_memory_ex(mapping + -reinterpret_cast<uintptr_t>(mapping) % kAlignment,
                           2 * kAlignment, true, false, true, -1, true, &arena);
    mi_heap_t* const heap = mi_heap_new_in_arena(arena);
    auto* const first = static_cast<void**>(kept = mi_heap_zalloc(heap, 1000));
    first[5] = mi_heap_zalloc(heap, 2000);
}
#endif

}  // namespace

extern "C" [[gnu::visibility("default")]] void doNothing() {}

extern "C" [[gnu::visibility("default")]] void useAllocator(const char* name) {
    const std::string_view way = name;
    if (way == "child" && fork() != 0) return void(wait(nullptr));
    if (way == "random" || way == "child") churn(0);
    if (way == "threads") {
        std::array<std::thread, held.size()> threads;
        for (size_t row = 0; row < held.size(); ++row) threads[row] = std::thread(churn, row);
        for (std::thread& thread : threads) thread.join();
    }
    if (way == "random" || way == "threads" || way == "child") loseABlock();
    if (way == "exception") failToAllocate();
    if (way == "mappings") holdThroughOthers();
    if (way == "slack") holdInSlack();
    if (way == "brief") {
        passing = OWN(malloc)(4'000'000);
        OWN(free)(passing);
    }
    if (way == "large")
        for (Held& slot : held[0]) slot = {OWN(malloc)(100'000), 100'000};
#if defined(USES_MIMALLOC)
    if (way == "heaps") destroyHeaps();
    if (way == "arena") allocateInOwnMapping();
#endif
    size_t bytes = 0;
    for (const auto& row : held)
        for (const Held& slot : row) bytes += slot.size;
    std::printf("held=%zu\n", bytes);
}

int main(int /*argc*/, char** argv) { useAllocator(argv[1]); }

// Arenas, pools of sizes, and what hooks for GPUs and frameworks call.
#include <sys/mman.h>
#include <sys/prctl.h>
#include <tidemark/backend.h>
#include <array>
#include <cstdlib>
#include <random>
#include <tidemark/query.hpp>

#include "scenario.hpp"

namespace {

SCENARIO(arenaReset) {
    TIDEMARK_ALLOC_LABELED("heap", kHeap, 4096, "chunk");
    for (int round = 0; round < 2; ++round) {
        for (std::uint64_t block = 0; block < 4; ++block)
            TIDEMARK_ALLOC_IN("frame", kHeap + block * 64, 64);
        TIDEMARK_FREE_ALL("frame");
    }
    TIDEMARK_FREE_ALL("never used");
    TIDEMARK_ALLOC_LABELED("frame", kHeap, 10, "after");
}

SCENARIO(sizesAlone) {
    std::mt19937_64 random(number);
    std::uint64_t usage = 0;
    std::uint64_t peak = 0;
    std::uint64_t allocated = 0;
    std::uint64_t tooLarge = 0;
    for (int call = 0; call < 5000; ++call) {
        const std::uint64_t size = 1 + random() % 40;
        if (random() % 2 == 0) {
            TIDEMARK_ALLOC_SIZE("budget", size);
            allocated += size;
            peak = std::max(peak, usage += size);
        } else {
            TIDEMARK_FREE_SIZE("budget", size);
            tooLarge += size > usage;
            usage -= std::min(size, usage);
        }
    }
    tell("usage", usage);
    tell("peak", peak);
    tell("allocated", allocated);
    tell("tooLarge", tooLarge);
}

SCENARIO(ownerChanges) {
    TIDEMARK_ALLOC_IN("heap", kHeap, 1000);
    TIDEMARK_ALLOC_IN("tensors", kHeap, 600);
    TIDEMARK_SET_OWNER("tensors", kHeap + 599, "weights");
    TIDEMARK_SET_OWNER("tensors", kHeap, "weights");
    TIDEMARK_SET_OWNER("tensors", kHeap + 600, "nothing there");
    TIDEMARK_SET_OWNER("heap", kHeap, "holds another");
    TIDEMARK_ALLOC_IN("heap", kHeap + 0x1000, 50);
    const std::int64_t start = tidemark::liveBlocks("heap")[1].start_ns;
    TIDEMARK_SET_OWNER("heap", kHeap + 0x1000, "index");
    tell("sameAge", tidemark::liveBlocks("heap")[1].start_ns == start);
}

SCENARIO(blockInEachStep) {
    for (std::uint64_t step = 0; step < number; ++step) {
        TIDEMARK_ALLOC(kHeap + step * 8, 8);
        TIDEMARK_STEP();
    }
}

SCENARIO(twinsInAZone) {
    TIDEMARK_ZONE("forward");
    TIDEMARK_ALLOC_IN("heap", kHeap, 1000);
    TIDEMARK_ALLOC_IN("tensors", kHeap, 1000);
    TIDEMARK_FREE_IN("tensors", kHeap);
    TIDEMARK_FREE_IN("heap", kHeap);
}

SCENARIO(mallocsForSampling) {
    static std::array<void* volatile, 200'000> blocks;
    TIDEMARK_POOL("lent", TIDEMARK_POOL_HOST, 0, "malloc");
    for (void* volatile& block : blocks) block = std::malloc(40);
    for (void* volatile& block : blocks) block = std::realloc(block, 200);
    for (void* volatile& block : blocks) std::free(block);
    for (std::size_t block = 0; block < 100'000; ++block) blocks[block] = std::malloc(100);
    for (std::size_t block = 0; block < 20'000; ++block)
        TIDEMARK_ALLOC_LABELED("lent", blocks[block], 100, "lent");
    blocks.back() = std::malloc(1'000'003);
    tell("allocations", 500'000);
    tell("peak", 40'000'000);
    tell("left", 11'000'003);
}

// `number` is 1 to unmap before the end.
SCENARIO(barelyTouchedMapping) {
    constexpr std::size_t kMiB = 1 << 20;
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    const auto start = reinterpret_cast<std::uintptr_t>(
        mmap(nullptr, 1024 * kMiB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    auto* const aligned = reinterpret_cast<volatile char*>((start / kMiB / 2 + 1) * 2 * kMiB);
    for (std::size_t offset = 0; offset < 20 * kMiB; offset += 4096) aligned[offset] = 1;
    aligned[500 * kMiB] = 1;
    TIDEMARK_ALLOC_LABELED("arena", aligned, 20 * kMiB, "touched");
    TIDEMARK_ALLOC_LABELED("arena", aligned + 600 * kMiB, 3 * kMiB, "untouched");
    TIDEMARK_ALLOC_LABELED("arena", aligned + 603 * kMiB, 3 * kMiB, "untouched");
    if (number == 1) TIDEMARK_FREE_IN("arena", aligned);
    for (std::size_t part = 0; part < 1024 && number == 1; part += 8)
        munmap(reinterpret_cast<char*>(start) + part * kMiB, 8 * kMiB);
}

// Each arena loses a part, or changes its size in place, and keeps one block of 100 bytes.
SCENARIO(arenasThatChange) {
    constexpr std::size_t kPage = 4096;
    const auto mapArena = [](const char* pool) {
        auto* const arena = static_cast<char*>(
            mmap(nullptr, 8 * kPage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
        TIDEMARK_ALLOC_LABELED(pool, arena + 4 * kPage, 100, pool);
        return arena;
    };
    mprotect(mapArena("guarded") + 7 * kPage, kPage, PROT_NONE);
    char* const split = mapArena("split");
    TIDEMARK_ALLOC_LABELED("split", split + kPage, 1, "unmapped");
    munmap(split + kPage, kPage);
    mremap(mapArena("shrunk"), 8 * kPage, 5 * kPage, 0);
    mremap(mapArena("failed"), 8 * kPage, std::size_t{1} << 50, 0);
    mremap(mmap(nullptr, kPage, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), kPage,
           std::size_t{1} << 31, MREMAP_MAYMOVE);

    static void* volatile block = std::malloc(5000);
    TIDEMARK_ALLOC_LABELED("reallocated", block, 100, "reallocated");
    block = std::realloc(block, 4000);
}

SCENARIO(deviceWork) {
    const auto text = [](const char* characters) { return tidemark_text_of(characters); };
    TIDEMARK_POOL("driver", TIDEMARK_POOL_DEVICE, 1, nullptr);
    TIDEMARK_POOL("cache", TIDEMARK_POOL_DEVICE, 1, "driver");
    for (std::uint64_t page = 0; page < 3; ++page)
        tidemark_alloc_on(text("driver"), kHeap + page * 4096, 4096, {}, text("virtual"), 7);
    TIDEMARK_ALLOC_LABELED("cache", kHeap + 1000, 5000, "across two pages");
    TIDEMARK_ALLOC_LABELED("cache", kHeap + 6000, 100, "after it");
    {
        TIDEMARK_ZONE("launching");
        tidemark_launch(42);
    }
    const std::array<std::uint64_t, 5> words{3, kHeap + 5999, kHeap + 1000, kHeap + 9000,
                                             kHeap - 1};
    tidemark_access_any(TIDEMARK_ACCESS_POSSIBLE, words.data(), words.size(), 42);
    TIDEMARK_ACCESS("cache", kHeap + 6100);
    const std::int64_t now = TIDEMARK_NOW();
    for (const std::uint64_t correlation : {42, 43}) {
        const tidemark_work work{
            TIDEMARK_WORK_KERNEL, 1,         7,          text("add"), now, now + 10, 0,
            correlation,          {8, 4, 1}, {128, 1, 1}};
        tidemark_gpu_work(&work);
    }
    tidemark_gpu_dropped(5);
    tidemark_device_snapshot(1, 70'000, 100'000);
    TIDEMARK_RESERVED("cache", 12'288);
    tidemark_out_of_memory(text("cache"), 90'000, 70'000, 100'000);
    tidemark_notice(text("no driver"));
}

}  // namespace

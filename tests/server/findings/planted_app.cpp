// tidemark-planted KIND [fixed]: a program with one fault, or its clean twin. A comment marks the
// line that the finding must name.
#include <tidemark/tidemark.hpp>

#include <map>
#include <string>

namespace {

constexpr std::uint64_t kKiB = 1 << 10;
constexpr std::uint64_t kMiB = 1 << 20;

// Addresses are only keys to Tidemark, so these are made up.
constexpr std::uint64_t slot(std::uint64_t number) { return (number + 1) << 30; }

void useScratch(std::uint64_t bytes, int uses = 1) {
    TIDEMARK_ALLOC(slot(9), bytes);
    for (int use = 0; use < uses; ++use) TIDEMARK_ACCESS("default", slot(9));
    TIDEMARK_FREE(slot(9));
}

void growth(bool fixed) {
    constexpr std::uint64_t kSteps = 40;
    constexpr std::uint64_t kCacheEntries = 12;
    TIDEMARK_ALLOC(slot(0), 8 * kMiB);
    for (std::uint64_t step = 0; step < kSteps; ++step) {
        if (step < kCacheEntries) TIDEMARK_ALLOC(slot(100 + step), 64 * kKiB);
        TIDEMARK_ALLOC(slot(200 + step), 4 * kKiB);  // planted: growth
        if (fixed) TIDEMARK_FREE(slot(200 + step));
        TIDEMARK_STEP();
    }
    TIDEMARK_FREE_ALL("default");
}

void earlyAllocation(bool fixed) {
    if (!fixed) TIDEMARK_ALLOC(slot(0), 6 * kMiB);  // planted: early_allocation
    useScratch(4 * kMiB);
    if (fixed) TIDEMARK_ALLOC(slot(0), 6 * kMiB);
    TIDEMARK_ACCESS("default", slot(0) + 100);
    TIDEMARK_FREE(slot(0));
}

void lateFree(bool fixed) {
    TIDEMARK_ALLOC(slot(1), kMiB);
    for (int step = 0; step < 20; ++step) {
        TIDEMARK_ACCESS("default", slot(1));
        TIDEMARK_ALLOC(slot(0), 6 * kMiB);  // planted: late_free
        TIDEMARK_ACCESS("default", slot(0));
        if (fixed) TIDEMARK_FREE(slot(0));
        useScratch(7 * kMiB + step % 7 * kKiB);
        if (!fixed) TIDEMARK_FREE(slot(0));
        TIDEMARK_STEP();
    }
    TIDEMARK_FREE(slot(1));
}

void idle(bool fixed) {
    TIDEMARK_ALLOC(slot(0), 6 * kMiB);  // planted: idle
    TIDEMARK_ACCESS("default", slot(0));
    if (fixed) TIDEMARK_FREE(slot(0));
    useScratch(4 * kMiB, 4000);
    if (fixed) TIDEMARK_ALLOC(slot(0), 6 * kMiB);
    TIDEMARK_ACCESS("default", slot(0));
    TIDEMARK_FREE(slot(0));
}

void neverUsed(bool fixed) {
    TIDEMARK_ALLOC_IN("pool with no accesses", slot(1), 2 * kMiB);
    if (!fixed) TIDEMARK_ALLOC(slot(0), 6 * kMiB);  // planted: never_used
    useScratch(4 * kMiB);
    if (!fixed) TIDEMARK_FREE(slot(0));
    TIDEMARK_FREE_IN("pool with no accesses", slot(1));
}

void temporary(bool fixed) {
    for (int round = 0; round < (fixed ? 1 : 5000); ++round) {
        TIDEMARK_ALLOC(slot(0), 256);  // planted: temporary
        TIDEMARK_FREE(slot(0));
    }
}

constexpr std::uint64_t kSegments = 16;

// Fills each segment with a large block, and then frees those. Small ones stay.
void scatterSmallBlocks(bool together) {
    TIDEMARK_POOL("driver", TIDEMARK_POOL_DEVICE, 0, nullptr);
    TIDEMARK_POOL("cache", TIDEMARK_POOL_DEVICE, 0, "driver");
    for (std::uint64_t segment = 0; segment < kSegments; ++segment) {
        TIDEMARK_ALLOC_IN("driver", slot(segment), 2 * kMiB);
        TIDEMARK_ALLOC_IN("cache", slot(segment) + 64 * kKiB, 2 * kMiB - 64 * kKiB);
        const std::uint64_t small = together ? slot(0) + segment * kKiB : slot(segment);
        TIDEMARK_ALLOC_LABELED("cache", small, kKiB, "small");  // planted: fragmentation
    }
    for (std::uint64_t segment = 0; segment < kSegments; ++segment)
        TIDEMARK_FREE_IN("cache", slot(segment) + 64 * kKiB);
    TIDEMARK_STEP();
}

void fragmentation(bool fixed) {
    scatterSmallBlocks(fixed);
    TIDEMARK_FREE_ALL("driver");
}

void outOfMemory(bool fixed) {
    TIDEMARK_ALLOC_LABELED("arena", slot(0), 60 * kMiB, "hog");
    if (!fixed) TIDEMARK_OUT_OF_MEMORY("arena", 8 * kMiB);  // planted: out_of_memory
    TIDEMARK_FREE_IN("arena", slot(0));
}

void outOfRoom(bool /*fixed*/) {
    scatterSmallBlocks(false);
    TIDEMARK_OUT_OF_MEMORY("cache", 8 * kMiB);
}

}  // namespace

int main(int argc, char** argv) {
    const std::map<std::string, void (*)(bool)> programs{
        {"growth", growth},
        {"early_allocation", earlyAllocation},
        {"late_free", lateFree},
        {"idle", idle},
        {"never_used", neverUsed},
        {"temporary", temporary},
        {"fragmentation", fragmentation},
        {"out_of_memory", outOfMemory},
        {"out_of_room", outOfRoom},
    };
    if (argc < 2 || !programs.contains(argv[1])) return 2;
    programs.at(argv[1])(argc > 2);
}

// Resized blocks, and blocks known by an id.
#include <string>
#include <thread>

#include "scenario.hpp"

extern "C" void resizeInC();

namespace {

void* blockAt(std::uint64_t offset) { return reinterpret_cast<void*>(kHeap + offset); }

SCENARIO(resizes) { resizeInC(); }

// Moves the block, and lets another thread have the old address before it returns.
void* moveAndReuse(void* block) {
    std::thread([block] { TIDEMARK_ALLOC_LABELED("heap", block, 7, "reused"); }).join();
    return blockAt(4096);
}

SCENARIO(addressReusedDuringResize) {
    void* block = blockAt(0);
    TIDEMARK_ALLOC_IN("heap", block, 100);
    block = TIDEMARK_RESIZE_IN(std::string("heap"), block, 100, number, moveAndReuse(block));
    tell("moved", block == blockAt(4096));
}

void* refuse() { throw std::bad_alloc(); }

SCENARIO(resizeThrows) {
    TIDEMARK_ALLOC(blockAt(0), 100);
    try {
        tell("resized", TIDEMARK_RESIZE(blockAt(0), 100, 200, refuse()) != nullptr);
    } catch (const std::bad_alloc&) {
        tell("refused", 1);
    }
}

// Taken as addresses, each pool's first block would lie in a block of the one before.
SCENARIO(ids) {
    TIDEMARK_ALLOC_IN("before", kHeap, 4096);
    TIDEMARK_ALLOC_ID("handles", blockAt(16), 1U << 20);
    TIDEMARK_ALLOC_IN("after", kHeap + 8192, 64);
    for (unsigned pool = 0; pool < 200; ++pool)
        TIDEMARK_ALLOC_ID("ids " + std::to_string(pool), 100'000 + pool, 1'000'000 - 2 * pool);

    TIDEMARK_POOL("textures", TIDEMARK_POOL_DEVICE, 1, nullptr);
    TIDEMARK_ALLOC_ID_LABELED("textures", 0, 10, "zero");
    TIDEMARK_ALLOC_ID_LABELED("textures", 1, 20, "freed");
    TIDEMARK_ALLOC_ID_LABELED("textures", (1ULL << 63) + 1, 30, "top bit");
    TIDEMARK_ALLOC_ID_LABELED("textures", ~0ULL, 40, "last");
    TIDEMARK_ACCESS_ID("textures", 1);
    TIDEMARK_FREE_ID(std::string("textures"), 1);
}

}  // namespace

// Erases stale pointers from a block before the program gets it. The program may never write all of
// the block, and a scan would take what an earlier block has left there for the program's pointers.
#pragma once

#include <atomic>
#include <cstddef>

namespace tidemark::client {

extern constinit std::atomic<bool> clearsNewBlocks;

void beginClearingNewBlocks();
// For the start of main. Until it has set itself up, tcmalloc allocates when it is asked for a
// size.
void noteAllocatorIsReady();

// The bytes of the block that the program may use; `size` if the allocator cannot tell.
std::size_t usableSizeOf(void* block, std::size_t size);

// Leaves the first `keptBytes` as they are.
void clearStalePointers(void* block, std::size_t size, std::size_t keptBytes);

// For a block of any allocator, of which only the size that was asked for is known.
void clearStalePointers(void* block, std::size_t size);

inline void clearAskedBytes(void* block, std::size_t size) {
    if (block != nullptr && clearsNewBlocks.load(std::memory_order_relaxed))
        clearStalePointers(block, size);
}

inline void clearNewBlock(void* block, std::size_t size, std::size_t keptBytes = 0) {
    if (block != nullptr && clearsNewBlocks.load(std::memory_order_relaxed))
        clearStalePointers(block, size, keptBytes);
}

}  // namespace tidemark::client

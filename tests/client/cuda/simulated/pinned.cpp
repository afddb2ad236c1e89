// Pinned host memory. As a real driver does, this one reserves address space as it starts, and maps
// shared pages over parts of it, in whole chunks. Small blocks share a chunk, which is kept.
#include <sys/mman.h>
#include <cstring>
#include <utility>

#include "machine.hpp"

namespace simulated {
namespace {

constexpr std::size_t kReservedBytes = 8192 * kMiB;

struct PinnedSpace {
    char* next = nullptr;
    char* end = nullptr;
    char* nextSmall = nullptr;
    std::size_t leftForSmall = 0;
    std::map<void*, std::size_t> mappedBytes;  // of the blocks that have chunks of their own
};

PinnedSpace& pinnedSpace() {
    static auto* const only = new PinnedSpace;
    return *only;
}

std::size_t roundedUp(std::size_t size, std::size_t unit) {
    return (size + unit - 1) / unit * unit;
}

char* reserve(void* address, std::size_t bytes, int flags) {
    return static_cast<char*>(
        mmap(address, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0));
}

// Pinning makes every page resident, but only after the call to mmap, whose flags do not tell of
// it.
char* mapChunks(std::size_t bytes) {
    PinnedSpace& space = pinnedSpace();
    if (bytes > static_cast<std::size_t>(space.end - space.next)) return nullptr;
    if (mmap(space.next, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED, -1,
             0) == MAP_FAILED)
        return nullptr;
    std::memset(space.next, 0, bytes);
    return std::exchange(space.next, space.next + bytes);
}

}  // namespace

void reservePinnedSpace() {
    char* const start = reserve(nullptr, kReservedBytes, 0);
    if (start == MAP_FAILED) return;
    pinnedSpace().next = start;
    pinnedSpace().end = start + kReservedBytes;
}

CUresult pin(void** block, std::size_t size) {
    const std::scoped_lock lock(machine().mutex);
    PinnedSpace& space = pinnedSpace();
    if (size > kPinnedChunkBytes / 2) {
        const std::size_t bytes = roundedUp(size, kPinnedChunkBytes);
        *block = mapChunks(bytes);
        if (*block == nullptr) return CUDA_ERROR_OUT_OF_MEMORY;
        space.mappedBytes[*block] = bytes;
        return CUDA_SUCCESS;
    }
    size = roundedUp(size, 512);
    if (size > space.leftForSmall) {
        char* const chunk = mapChunks(kPinnedChunkBytes);
        if (chunk == nullptr) return CUDA_ERROR_OUT_OF_MEMORY;
        space.nextSmall = chunk;
        space.leftForSmall = kPinnedChunkBytes;
    }
    space.leftForSmall -= size;
    *block = std::exchange(space.nextSmall, space.nextSmall + size);
    return CUDA_SUCCESS;
}

CUresult unpin(void* block) {
    const std::scoped_lock lock(machine().mutex);
    if (const auto found = pinnedSpace().mappedBytes.extract(block))
        reserve(block, found.mapped(), MAP_FIXED);
    return CUDA_SUCCESS;
}

}  // namespace simulated

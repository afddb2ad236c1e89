#include "client/preload/new_blocks.hpp"

#include <emmintrin.h>
#include <gnu/libc-version.h>
#include <algorithm>

#include "client/preload/hook.hpp"
#include "client/stacks/modules.hpp"

namespace tidemark::client {

constinit std::atomic<bool> clearsNewBlocks = false;

namespace {

// Larger blocks are cleared from an allowance, so that a loop which allocates a large buffer and
// uses little of it stays quick. Each allocation adds to the allowance.
constexpr std::size_t kAlwaysClearedBytes = 4096;
constexpr std::int64_t kAllowanceBytes = std::int64_t{64} << 20;
constexpr std::int64_t kAllowancePerBlock = 256;
// No page that a smaller block lies on is likely to be untouched.
constexpr std::size_t kWrittenBlindlyBytes = 256;
// In the word before each of glibc's blocks, beside the size of its chunk.
constexpr std::size_t kGlibcFlags = 7;
constexpr std::size_t kGlibcMappedFlag = 2;

constinit std::atomic<bool> mayAskUsableSize = false;
constinit bool isGlibcHeap = false;
[[gnu::tls_model("initial-exec")]] constinit thread_local std::int64_t spentAllowance = 0;

// A word can be a pointer only if its upper 16 bits are zero. Other words stay, so that a pattern
// such as MALLOC_PERTURB_'s still shows.
__m128i withoutPointers(__m128i words) {
    const __m128i isZero = _mm_cmpeq_epi16(words, _mm_setzero_si128());
    return _mm_andnot_si128(_mm_shufflehi_epi16(_mm_shufflelo_epi16(isZero, 0xFF), 0xFF), words);
}

// Unless it `writesBlindly`, a page that the program has not touched stays out of resident memory.
void clearWords(std::uint64_t* word, const std::uint64_t* end, bool writesBlindly) {
    for (; end - word >= 2; word += 2) {
        auto* const pair = reinterpret_cast<__m128i*>(word);
        const __m128i before = _mm_loadu_si128(pair);
        const __m128i after = withoutPointers(before);
        if (writesBlindly || _mm_movemask_epi8(_mm_cmpeq_epi8(before, after)) != 0xFFFF)
            _mm_storeu_si128(pair, after);
    }
    if (word < end && *word != 0 && *word >> 48 == 0) *word = 0;
}

[[gnu::always_inline]] inline void clearBlock(void* block, std::size_t keptBytes,
                                              std::size_t usable, bool isGlibcs) {
    auto* const words = static_cast<std::uint64_t*>(block);
    if (keptBytes >= usable) return;
    const std::size_t bytes = usable - keptBytes;
    spentAllowance = std::max<std::int64_t>(spentAllowance - kAllowancePerBlock, 0);
    if (bytes > kAlwaysClearedBytes) {
        const bool isFresh = isGlibcs && (words[-1] & kGlibcMappedFlag) != 0;
        if (isFresh || bytes > static_cast<std::size_t>(kAllowanceBytes - spentAllowance) / 2)
            return;
        spentAllowance += static_cast<std::int64_t>(bytes);
    }
    clearWords(words + (keptBytes + 7) / 8, words + usable / 8, bytes <= kWrittenBlindlyBytes);
}

std::uintptr_t binaryAround(const void* address) {
    return findModule(reinterpret_cast<std::uintptr_t>(address)).value_or(LoadedModule{}).begin;
}

}  // namespace

void beginClearingNewBlocks() {
    const std::uintptr_t allocator = binaryAround(reinterpret_cast<void*>(next().malloc));
    if (allocator == 0) return;
    isGlibcHeap = binaryAround(gnu_get_libc_version()) == allocator;
    clearsNewBlocks.store(true);
}

void noteAllocatorIsReady() {
    mayAskUsableSize =
        clearsNewBlocks.load() && binaryAround(reinterpret_cast<void*>(next().usableSize)) ==
                                      binaryAround(reinterpret_cast<void*>(next().malloc));
}

// glibc's own function would follow the header of a bad pointer, and crash where realloc explains.
std::size_t usableSizeOf(void* block, std::size_t size) {
    if (isGlibcHeap) {
        const std::size_t header = static_cast<const std::size_t*>(block)[-1];
        return (header & ~kGlibcFlags) - ((header & kGlibcMappedFlag) != 0 ? 16 : 8);
    }
    if (!mayAskUsableSize.load(std::memory_order_relaxed)) return size;
    return insideAllocator([=] { return next().usableSize(block); });
}

void clearStalePointers(void* block, std::size_t size, std::size_t keptBytes) {
    clearBlock(block, keptBytes, usableSizeOf(block, size), isGlibcHeap);
}

void clearStalePointers(void* block, std::size_t size) { clearBlock(block, 0, size, false); }

}  // namespace tidemark::client

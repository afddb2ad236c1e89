#include "client/collector/page_set.hpp"

#include <algorithm>
#include <bit>

namespace tidemark::client {
namespace {

constexpr std::uint64_t kBytesPerWord = 64 * PageSet::kPageBytes;

// Calls visit(word, mask, address of the word's first page) for the part of `span` in the chunk
// that ends at `chunkEnd`, until that returns true.
template <class Bits, class Visit>
void forEachWordOf(Bits& bits, std::uint64_t chunkEnd, PageSpan span, Visit visit) {
    span = span.within({chunkEnd - PageSet::kChunkBytes, chunkEnd});
    for (std::uint64_t base = span.start / kBytesPerWord * kBytesPerWord; base < span.end;
         base += kBytesPerWord) {
        const PageSpan part = span.within({base, base + kBytesPerWord});
        const std::uint64_t pages = part.bytes() / PageSet::kPageBytes;
        const std::uint64_t ones = pages == 64 ? UINT64_MAX : (std::uint64_t{1} << pages) - 1;
        if (visit(bits[base % PageSet::kChunkBytes / kBytesPerWord],
                  ones << (part.start - base) / PageSet::kPageBytes, base))
            return;
    }
}

std::uint64_t bytesOfPages(std::uint64_t word) { return std::popcount(word) * PageSet::kPageBytes; }

}  // namespace

std::uint64_t PageSet::add(PageSpan span) {
    std::uint64_t added = 0;
    for (; !span.isEmpty(); span.start = chunkEnd(span.start))
        forEachWordOf(chunks_[chunkEnd(span.start)], chunkEnd(span.start), span,
                      [&](std::uint64_t& word, std::uint64_t mask, std::uint64_t /*base*/) {
                          added += bytesOfPages(~word & mask);
                          word |= mask;
                          return false;
                      });
    return added;
}

std::uint64_t PageSet::remove(PageSpan span) {
    std::uint64_t removed = 0;
    for (auto chunk = chunks_.upper_bound(span.start);
         !span.isEmpty() && chunk != chunks_.end() && chunk->first - kChunkBytes < span.end;) {
        forEachWordOf(chunk->second, chunk->first, span,
                      [&](std::uint64_t& word, std::uint64_t mask, std::uint64_t /*base*/) {
                          removed += bytesOfPages(word & mask);
                          word &= ~mask;
                          return false;
                      });
        chunk = chunk->second == Bits{} ? chunks_.erase(chunk) : std::next(chunk);
    }
    return removed;
}

std::uint64_t PageSet::bytesIn(PageSpan span) const {
    std::uint64_t bytes = 0;
    for (auto chunk = chunks_.upper_bound(span.start);
         !span.isEmpty() && chunk != chunks_.end() && chunk->first - kChunkBytes < span.end;
         ++chunk)
        forEachWordOf(chunk->second, chunk->first, span,
                      [&](std::uint64_t word, std::uint64_t mask, std::uint64_t /*base*/) {
                          bytes += bytesOfPages(word & mask);
                          return false;
                      });
    return bytes;
}

std::uint64_t PageSet::firstIn(PageSpan span) const {
    for (auto chunk = chunks_.upper_bound(span.start);
         !span.isEmpty() && chunk != chunks_.end() && chunk->first - kChunkBytes < span.end;
         ++chunk)
        forEachWordOf(chunk->second, chunk->first, span,
                      [&](std::uint64_t word, std::uint64_t mask, std::uint64_t base) {
                          if ((word & mask) == 0) return false;
                          span.end = base + std::countr_zero(word & mask) * kPageBytes;
                          return true;
                      });
    return span.end;
}

std::uint64_t PageSet::firstMissingIn(PageSpan span) const {
    for (auto chunk = chunks_.upper_bound(span.start); !span.isEmpty(); ++chunk) {
        if (chunk == chunks_.end() || chunk->first != chunkEnd(span.start)) return span.start;
        forEachWordOf(chunk->second, chunk->first, span,
                      [&](std::uint64_t word, std::uint64_t mask, std::uint64_t base) {
                          if ((~word & mask) == 0) return false;
                          span.end = base + std::countr_zero(~word & mask) * kPageBytes;
                          return true;
                      });
        span.start = chunk->first;
    }
    return span.end;
}

}  // namespace tidemark::client

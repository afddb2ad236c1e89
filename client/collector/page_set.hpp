// A set of pages, as a bit for each. It takes memory only for the stretches of 2 MiB that have one.
#pragma once

#include <array>
#include <cstdint>
#include <map>

namespace tidemark::client {

// Whole pages, by their addresses or by their offsets in a file.
struct PageSpan {
    std::uint64_t start = 0;
    std::uint64_t end = 0;

    std::uint64_t bytes() const { return end - start; }
    bool isEmpty() const { return start >= end; }
    PageSpan within(PageSpan outer) const {
        return {std::max(start, outer.start), std::min(end, outer.end)};
    }
    // The same pages, if what lies at `from` is moved to `to`.
    PageSpan moved(std::uint64_t from, std::uint64_t to) const {
        return {start - from + to, end - from + to};
    }
};

class PageSet {
public:
    static constexpr std::uint64_t kPageBytes = 4096;
    static constexpr std::uint64_t kChunkBytes = 512 * kPageBytes;
    static constexpr PageSpan kAll{0, std::uint64_t{1} << 63};

    // The end of the chunk that has `address`.
    static std::uint64_t chunkEnd(std::uint64_t address) {
        return (address | (kChunkBytes - 1)) + 1;
    }

    bool isEmpty() const { return chunks_.empty(); }
    // Each returns the bytes that it has changed.
    std::uint64_t add(PageSpan span);
    std::uint64_t remove(PageSpan span);
    std::uint64_t bytesIn(PageSpan span) const;

    // Each returns the end of `span` if there is no such page.
    std::uint64_t firstIn(PageSpan span) const;
    std::uint64_t firstMissingIn(PageSpan span) const;

    // These visit the longest runs of pages in `span` that are in the set, or are not. `visit` may
    // change the set.
    template <class Visit>
    void forEachRun(PageSpan span, Visit visit) const {
        while ((span.start = firstIn(span)) < span.end) {
            const PageSpan run{span.start, firstMissingIn(span)};
            span.start = run.end;
            visit(run);
        }
    }
    template <class Visit>
    void forEachGap(PageSpan span, Visit visit) const {
        while ((span.start = firstMissingIn(span)) < span.end) {
            const PageSpan gap{span.start, firstIn(span)};
            span.start = gap.end;
            visit(gap);
        }
    }

private:
    using Bits = std::array<std::uint64_t, kChunkBytes / kPageBytes / 64>;

    std::map<std::uint64_t, Bits> chunks_;  // by end; none is empty
};

}  // namespace tidemark::client

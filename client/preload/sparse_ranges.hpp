#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>

namespace tidemark::client {

// The latest mappings that count only where touched, so that the collector can be asked to look at
// one before it goes. A race costs a needless look or a missed one, and no more.
class SparseRanges {
public:
    bool hasHadAny() const { return added_.load() != 0; }

    void add(std::uintptr_t start, std::uintptr_t end) {
        Range& range = ranges_[added_.fetch_add(1) % ranges_.size()];
        range.start.store(start);
        range.end.store(end);
    }

    // Returns whether any of this was in one.
    bool remove(std::uintptr_t start, std::uintptr_t end) {
        bool overlaps = false;
        for (std::size_t index = 0; index < std::min(added_.load(), ranges_.size()); ++index) {
            Range& range = ranges_[index];
            if (range.start.load() >= end || range.end.load() <= start) continue;
            overlaps = true;
            if (start <= range.start.load())
                range.start.store(end);
            else if (end >= range.end.load())
                range.end.store(start);
            if (range.start.load() >= range.end.load()) range.end.store(0);
        }
        return overlaps;
    }

private:
    struct Range {
        std::atomic<std::uintptr_t> start;
        std::atomic<std::uintptr_t> end;
    };

    std::array<Range, 256> ranges_{};
    std::atomic<std::size_t> added_ = 0;
};

}  // namespace tidemark::client

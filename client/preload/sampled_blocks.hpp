#pragma once

#include <array>
#include <atomic>
#include <cstdint>

namespace tidemark::client {

// The live blocks that sampling has picked, so that the frees of all others can go unrecorded.
// It takes no lock. Where it has run out of room, it takes every address for one of its own.
class SampledBlocks {
public:
    // False for nearly all other blocks, at the cost of one load.
    bool mayHold(std::uint64_t address) const {
        return marks_[markOf(address)].load(std::memory_order_relaxed) != 0;
    }

    void add(std::uint64_t address) {
        const std::size_t mark = markOf(address);
        if (replace(mark, 0, address))
            marks_[mark].fetch_add(1);
        else
            marks_[mark].fetch_or(kOverflowed);
    }

    // Returns false only for a block that was not picked.
    bool remove(std::uint64_t address) {
        if (!mayHold(address)) return false;
        const std::size_t mark = markOf(address);
        if (!replace(mark, address, 0)) return marks_[mark].load() >= kOverflowed;
        marks_[mark].fetch_sub(1);
        return true;
    }

private:
    static constexpr std::size_t kMarks = std::size_t{1} << 16;
    static constexpr std::size_t kMarksPerBucket = 4;
    static constexpr std::uint8_t kOverflowed = 0x80;

    struct alignas(64) Bucket {
        std::array<std::atomic<std::uint64_t>, 8> addresses;
    };

    // Neighbours share a cache line, so the marks take little of the program's cache. Each
    // megabyte starts at another place.
    static std::size_t markOf(std::uint64_t address) {
        return ((address >> 4) + ((address >> 20) * 0x9E3779B97F4A7C15U >> 48)) % kMarks;
    }

    bool replace(std::size_t mark, std::uint64_t before, std::uint64_t after) {
        for (std::atomic<std::uint64_t>& place : buckets_[mark / kMarksPerBucket].addresses)
            if (std::uint64_t seen = place.load();
                seen == before && place.compare_exchange_strong(seen, after))
                return true;
        return false;
    }

    std::array<std::atomic<std::uint8_t>, kMarks> marks_{};  // how many of its bucket's addresses
    std::array<Bucket, kMarks / kMarksPerBucket> buckets_{};
};

}  // namespace tidemark::client

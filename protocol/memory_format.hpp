// What the two ends of the Memory codec must agree on. memory_codec.hpp describes the payload.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace tidemark::protocol::memory_format {

enum Op : std::uint8_t { Allocate, FreeByDistance, FreeByStride };
inline constexpr unsigned kOpBits = 2;
inline constexpr std::uint64_t kLongPause = 63;

enum Column : std::size_t {
    Ops,
    LongPauses,
    Threads,
    Shapes,
    NewShapes,
    Reuses,
    Addresses,
    DistanceFirstBytes,
    DistanceSecondBytes,
    DistanceLaterBytes,
    Strides,
    ColumnCount
};

// The chunk's last few frees of about one size. Most allocators hand out the newest of them next,
// so an address costs about a bit. It starts each chunk empty.
template <class T>
class FreedBySize {
public:
    static constexpr unsigned kDepth = 8;

    class Bin {
    public:
        unsigned size() const { return size_; }
        // Rank 1 is the newest.
        T& at(unsigned rank) { return entries_[(top_ - rank) % kDepth]; }

        void push(T entry) {
            entries_[top_++ % kDepth] = entry;
            size_ += size_ < kDepth ? 1 : 0;
        }

        T take(unsigned rank) {
            const T taken = at(rank);
            for (; rank > 1; --rank) at(rank) = at(rank - 1);
            --top_;
            --size_;
            return taken;
        }

        void clear() { size_ = 0; }

    private:
        unsigned top_ = 0;
        unsigned size_ = 0;
        std::array<T, kDepth> entries_{};
    };

    // Sizes are classed as glibc's malloc rounds them.
    Bin& of(std::uint64_t size) { return bins_[((size + 7) / 16) % kBins]; }

    void clear() {
        for (Bin& bin : bins_) bin.clear();
    }

private:
    static constexpr std::size_t kBins = 251;  // prime, so that powers of two spread

    std::array<Bin, kBins> bins_{};
};

}  // namespace tidemark::protocol::memory_format

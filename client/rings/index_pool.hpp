#pragma once

#include <array>
#include <atomic>
#include <cstdint>

namespace tidemark::client {

// Lends the numbers from 1 to Size - 1, without a lock. All zeros is its starting state. It hands
// out the most recently returned number first, so that little memory is ever touched.
template <std::uint32_t Size>
class IndexPool {
public:
    // 0 if none is free and `limit` are in use.
    std::uint32_t take(std::uint32_t limit = Size - 1) {
        std::uint64_t top = top_.load(std::memory_order_acquire);
        while (const auto index = static_cast<std::uint32_t>(top)) {
            const std::uint32_t below = below_[index].load(std::memory_order_relaxed);
            if (top_.compare_exchange_weak(top, replace(top, below))) return index;
        }
        for (std::uint32_t used = everUsed(); used < limit;)
            if (everUsed_.compare_exchange_weak(used, used + 1)) return used + 1;
        return 0;
    }

    void giveBack(std::uint32_t index) {
        std::uint64_t top = top_.load(std::memory_order_relaxed);
        do {
            below_[index].store(static_cast<std::uint32_t>(top), std::memory_order_relaxed);
        } while (!top_.compare_exchange_weak(top, replace(top, index)));
    }

    // The highest number that was ever lent.
    std::uint32_t everUsed() const { return everUsed_.load(); }

private:
    // The upper half counts changes, so that a top that left and came back is not mistaken.
    static std::uint64_t replace(std::uint64_t top, std::uint32_t index) {
        return ((top >> 32) + 1) << 32 | index;
    }

    std::atomic<std::uint64_t> top_;
    std::atomic<std::uint32_t> everUsed_;
    std::array<std::atomic<std::uint32_t>, Size> below_;
};

}  // namespace tidemark::client

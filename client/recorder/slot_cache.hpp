#pragma once

#include <array>

#include "client/rings/record.hpp"

namespace tidemark::client {

// Remembers, by 64-bit hash, what a thread's slots hold. All zeros is an empty cache.
template <std::size_t Slots>
class SlotCache {
public:
    // On a miss, `define(slot)` fills a slot and says whether it could. If not, the result is 0.
    template <class Define>
    Slot find(std::uint64_t hash, Define define) {
        hash |= 1;
        const std::size_t set = kWays + (hash >> 32) * (Slots / kWays - 1) / (1ULL << 32) * kWays;
        for (std::size_t slot = set; slot < set + kWays; ++slot)
            if (hashes_[slot] == hash) return static_cast<Slot>(slot);

        std::size_t slot = set;
        while (slot < set + kWays && hashes_[slot] != 0) ++slot;
        if (slot == set + kWays) slot = set + misses_++ % kWays;
        if (!define(static_cast<Slot>(slot))) return 0;
        hashes_[slot] = hash;
        return static_cast<Slot>(slot);
    }

private:
    static constexpr std::size_t kWays = 4;

    std::array<std::uint64_t, Slots> hashes_;  // the first set's slots have fixed meanings
    std::size_t misses_;
};

}  // namespace tidemark::client

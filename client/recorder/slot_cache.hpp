// Which names and stacks a thread has told the collector of; see rings/record.hpp.
#pragma once

#include <array>

#include "client/rings/record.hpp"

namespace tidemark::client {

// Remembers, by 64-bit hash, what a thread's slots hold. All zeros is an empty cache.
template <std::size_t Slots>
class SlotCache {
public:
    // 0 if no slot holds it.
    [[gnu::always_inline]] Slot held(std::uint64_t hash) const {
        const std::size_t set = setOf(hash);
        for (std::size_t slot = set; slot < set + kWays; ++slot)
            if (hashes_[slot] == (hash | 1)) return static_cast<Slot>(slot);
        return 0;
    }

    // On a miss, `define(slot)` fills a slot and says whether it could. If not, the result is 0.
    template <class Define>
    Slot find(std::uint64_t hash, Define define) {
        if (const Slot slot = held(hash)) return slot;
        const std::size_t set = setOf(hash);
        std::size_t slot = set;
        while (slot < set + kWays && hashes_[slot] != 0) ++slot;
        if (slot == set + kWays) slot = set + misses_++ % kWays;
        if (!define(static_cast<Slot>(slot))) return 0;
        hashes_[slot] = hash | 1;
        return static_cast<Slot>(slot);
    }

private:
    static constexpr std::size_t kWays = 4;

    static std::size_t setOf(std::uint64_t hash) {
        return kWays + (hash >> 32) * (Slots / kWays - 1) / (1ULL << 32) * kWays;
    }

    std::array<std::uint64_t, Slots> hashes_;  // the first set's slots have fixed meanings
    std::size_t misses_;
};

}  // namespace tidemark::client

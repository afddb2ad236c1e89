// A set of address ranges that do not overlap, which tells in a few hash look-ups whether another
// range touches one of them. An ordered map would take ten times as long, and far more memory.
//
// Each range sets two bits, one for its start and one for its end, in a bitmap of the address
// space. Only the words that are not zero are stored. Each level above has a bit for each such
// word.
#pragma once

#include <bit>

#include "client/stream/pool.hpp"

namespace tidemark::client {

class DisjointRanges {
public:
    // Ranges are widened to whole units, so those that share one count as touching.
    static constexpr std::uint64_t kUnitBytes = 8;

    // Does nothing, and returns false, if the range touches another or does not start a unit.
    bool tryAdd(Interval range) {
        if (range.begin % kUnitBytes != 0 || touches(range)) return false;
        set(startBit(range));
        set(endBit(range));
        return true;
    }

    void remove(Interval range) {
        clear(startBit(range));
        clear(endBit(range));
    }

    // Calls `visit` with the start of each range that touches this one, while it returns true.
    template <class Visit>
    void forEachTouching(Interval range, Visit visit) const {
        for (auto bit = lastSetUpTo(endBit(range)); bit; bit = lastSetUpTo(*bit - 1)) {
            const bool isStart = *bit % 2 == 0;
            if (isStart && !visit(*bit / 2 * kUnitBytes)) return;
            if (*bit <= startBit(range)) return;
        }
    }

private:
    static constexpr unsigned kLevels = 11;  // of 6 bits each

    struct Word {
        std::uint64_t address;  // its key
        std::uint64_t bits;

        bool used() const { return bits != 0; }
    };

    static std::uint64_t startBit(Interval range) { return range.begin / kUnitBytes * 2; }
    static std::uint64_t endBit(Interval range) { return (range.end - 1) / kUnitBytes * 2 + 1; }
    static std::uint64_t keyOf(std::uint64_t bit, unsigned level) { return bit / 64 * 16 + level; }

    bool touches(Interval range) const {
        const std::optional<std::uint64_t> bit = lastSetUpTo(endBit(range));
        return bit && (*bit % 2 == 0 || *bit > startBit(range));
    }

    std::uint64_t wordAt(std::uint64_t bit, unsigned level) const {
        const Word* const word = words_.find(keyOf(bit, level));
        return word != nullptr ? word->bits : 0;
    }

    void set(std::uint64_t bit) {
        for (unsigned level = 0; level < kLevels; ++level, bit /= 64) {
            const std::uint64_t mask = std::uint64_t{1} << bit % 64;
            if (Word* const word = words_.find(keyOf(bit, level))) return void(word->bits |= mask);
            words_.insert({keyOf(bit, level), mask});
        }
    }

    void clear(std::uint64_t bit) {
        for (unsigned level = 0; level < kLevels; ++level, bit /= 64) {
            const auto found = words_.search(keyOf(bit, level));
            found.entry->bits &= ~(std::uint64_t{1} << bit % 64);
            if (found.entry->used()) return;
            words_.erase(found);
        }
    }

    std::optional<std::uint64_t> lastSetUpTo(std::uint64_t bit) const {
        const auto highestOf = [](std::uint64_t bits) { return 63 - std::countl_zero(bits); };
        for (unsigned level = 0; words_.size() != 0; ++level, bit = bit / 64 - 1) {
            if (const std::uint64_t bits = wordAt(bit, level) << (63 - bit % 64)) {
                for (bit -= std::countl_zero(bits); level != 0; --level)
                    bit = bit * 64 + highestOf(wordAt(bit * 64, level - 1));
                return bit;
            }
            if (bit < 64) break;
        }
        return std::nullopt;
    }

    AddressTable<Word> words_;
};

}  // namespace tidemark::client

// A set of address ranges that do not overlap, which tells in a few hash look-ups whether another
// range touches one of them. An ordered map would take ten times as long, and far more memory.
//
// Each range sets two bits, one for its start and one for its end, in a bitmap of the address
// space. The bitmap is cut into lines of a few words, and only those that are not all zeros are
// stored. Each level above has a bit for each such line.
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
        flip(range);
        return true;
    }

    void remove(Interval range) { flip(range); }

    // As in AddressTable, for both ends of a range.
    [[gnu::always_inline]] void prefetchBuckets(Interval range) const {
        if (lines_.size() == 0) return;
        lines_.prefetchBucket(AddressHash(keyOf(startBit(range), 0)));
        lines_.prefetchBucket(AddressHash(keyOf(endBit(range), 0)));
    }
    [[gnu::always_inline]] void prefetchEntries(Interval range) const {
        if (lines_.size() == 0) return;
        lines_.prefetchEntry(AddressHash(keyOf(startBit(range), 0)));
        lines_.prefetchEntry(AddressHash(keyOf(endBit(range), 0)));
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
    // With its key, a line fills a cache line. It covers 1,792 bytes, so most ranges and their
    // neighbors are found in one.
    static constexpr unsigned kLineWords = 7;
    static constexpr unsigned kLineBits = 64 * kLineWords;
    static constexpr unsigned kLevels = 8;  // enough for 2^62 bits

    struct Line {
        std::uint64_t address;  // its key
        std::array<std::uint64_t, kLineWords> words;

        bool used() const { return wordsInUse() != 0; }
        void flip(unsigned bit) { words[bit / 64] ^= std::uint64_t{1} << bit % 64; }
        std::optional<unsigned> lastSetUpTo(unsigned bit) const {
            if (const std::uint64_t bits = words[bit / 64] << (63 - bit % 64))
                return bit - std::countl_zero(bits);
            const unsigned before = wordsInUse() & ((1U << bit / 64) - 1);
            if (before == 0) return std::nullopt;
            const unsigned word = 31 - std::countl_zero(before);
            return word * 64 + 63 - std::countl_zero(words[word]);
        }
        // A bit for each word that is not zero.
        unsigned wordsInUse() const {
            unsigned inUse = 0;
#pragma GCC unroll 7
            for (unsigned word = 0; word < kLineWords; ++word)
                inUse |= unsigned{words[word] != 0} << word;
            return inUse;
        }
    };

    static std::uint64_t startBit(Interval range) { return range.begin / kUnitBytes * 2; }
    static std::uint64_t endBit(Interval range) { return (range.end - 1) / kUnitBytes * 2 + 1; }
    static std::uint64_t keyOf(std::uint64_t bit, unsigned level) {
        return bit / kLineBits * kLevels + level;
    }

    bool touches(Interval range) const {
        const std::optional<std::uint64_t> bit = lastSetUpTo(endBit(range));
        return bit && (*bit % 2 == 0 || *bit > startBit(range));
    }

    void flip(Interval range) {
        const std::uint64_t start = startBit(range);
        const std::uint64_t end = endBit(range);
        if (start / kLineBits == end / kLineBits) return flipInLine(0, start, end);
        flipInLine(0, start);
        flipInLine(0, end);
    }

    // Flips one or two bits of a line, and tells the level above if the line appears or goes.
    void flipInLine(unsigned level, std::uint64_t bit, std::optional<std::uint64_t> other = {}) {
        const auto found = lines_.search(keyOf(bit, level));
        Line& line = found.entry != nullptr ? *found.entry : lines_.insert({keyOf(bit, level)});
        line.flip(bit % kLineBits);
        if (other) line.flip(*other % kLineBits);
        if (found.entry != nullptr) {
            if (line.used()) return;
            lines_.erase(found);
        }
        if (level + 1 < kLevels) flipInLine(level + 1, bit / kLineBits);
    }

    std::optional<std::uint64_t> lastSetUpTo(std::uint64_t bit, unsigned level = 0) const {
        std::uint64_t number = bit / kLineBits;
        if (const Line* const line = lines_.find(keyOf(bit, level)))
            if (const std::optional<unsigned> last = line->lastSetUpTo(bit % kLineBits))
                return number * kLineBits + *last;
        if (number == 0) return std::nullopt;
        const std::optional<std::uint64_t> earlier = lastSetUpTo(number - 1, level + 1);
        if (!earlier) return std::nullopt;
        number = *earlier;
        const Line& line = *lines_.find(keyOf(number * kLineBits, level));
        return number * kLineBits + *line.lastSetUpTo(kLineBits - 1);
    }

    AddressTable<Line> lines_;
};

}  // namespace tidemark::client

// A sorted table of address ranges, each with a value.
#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <span>
#include <vector>

namespace tidemark::server {

// Finds what covers an address. Of ranges that start together, the last one added wins.
template <class Value>
class AddressRanges {
public:
    struct Range {
        std::uint64_t begin;
        std::uint64_t end;
        Value value;
    };

    void add(std::uint64_t begin, std::uint64_t end, const Value& value) {
        // The linker leaves the records of code that it discarded at address 0 or 1.
        if (begin > 1 && begin < end) ranges_.push_back({begin, end, value});
    }

    // Call it after the last add().
    void sort() {
        if (ranges_.size() < kDigits) {
            std::ranges::stable_sort(ranges_, {}, &Range::begin);
            return;
        }
        // A library may have a million symbols, so these are sorted by counting, a digit at a time.
        std::uint64_t differing = 0;
        for (const Range& range : ranges_) differing |= range.begin ^ ranges_[0].begin;
        std::vector<Range> sorted(ranges_.size());
        for (unsigned shift = 0; shift < 64; shift += kDigitBits) {
            if ((differing >> shift) % kDigits == 0) continue;
            std::vector<std::size_t> next(kDigits);
            for (const Range& range : ranges_) ++next[(range.begin >> shift) % kDigits];
            std::exclusive_scan(next.begin(), next.end(), next.begin(), std::size_t{0});
            for (const Range& range : ranges_)
                sorted[next[(range.begin >> shift) % kDigits]++] = range;
            ranges_.swap(sorted);
        }
    }

    const Value* find(std::uint64_t address) const {
        const auto after = std::ranges::upper_bound(ranges_, address, {}, &Range::begin);
        if (after == ranges_.begin() || address >= after[-1].end) return nullptr;
        return &after[-1].value;
    }

    // The ranges that start together, and last of all at or below `address`. They need not cover
    // it.
    std::span<const Range> nearest(std::uint64_t address) const {
        const auto after = std::ranges::upper_bound(ranges_, address, {}, &Range::begin);
        if (after == ranges_.begin()) return {};
        return {std::ranges::lower_bound(ranges_, after[-1].begin, {}, &Range::begin), after};
    }

private:
    static constexpr unsigned kDigitBits = 10;
    static constexpr std::size_t kDigits = std::size_t{1} << kDigitBits;

    std::vector<Range> ranges_;
};

}  // namespace tidemark::server

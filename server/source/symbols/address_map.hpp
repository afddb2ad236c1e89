// A sorted table of address ranges, each with a value.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

namespace tidemark::server {

// Finds what covers an address. Of ranges that start together, the last one added wins.
template <class Value>
class AddressMap {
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
    void sort() { std::ranges::stable_sort(ranges_, {}, &Range::begin); }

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
    std::vector<Range> ranges_;
};

}  // namespace tidemark::server

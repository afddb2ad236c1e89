// Finds the rows of a table by their content, so that each value is kept once.
#pragma once

#include <xxhash.h>

#include <vector>

#include "server/model/shared_log.hpp"

namespace tidemark::server {

// A hash set of row numbers. It takes 7 to 14 bytes a row, because it keeps neither values nor
// hashes.
class RowSet {
public:
    // The first row with this hash that `matches`. If there is none, `added` joins the set and is
    // returned.
    template <class Matches>
    std::uint32_t findOrAdd(std::uint64_t hash, Matches matches, std::uint32_t added) {
        const auto tag = static_cast<std::uint8_t>(hash >> 56 | 1);
        std::size_t slot = hash & (tags_.size() - 1);
        for (; tags_[slot] != 0; slot = (slot + 1) & (tags_.size() - 1))
            if (tags_[slot] == tag && matches(rows_[slot])) return rows_[slot];
        tags_[slot] = tag;
        ++size_;
        return rows_[slot] = added;
    }
    void add(std::uint64_t hash, std::uint32_t row) {
        findOrAdd(
            hash, [](std::uint32_t /*row*/) { return false; }, row);
    }

    std::size_t size() const { return size_; }
    // A set that has no room must be reset, and then be given its rows again.
    bool hasRoomFor(std::size_t more) const { return (size_ + more) * 4 <= tags_.size() * 3; }
    void reset(std::size_t rows) {
        *this = {};
        tags_.resize(std::bit_ceil(rows + rows / 2 + 16));
        rows_.resize(tags_.size());
    }

private:
    std::vector<std::uint8_t> tags_;  // some bits of each row's hash; 0 for a free slot
    std::vector<std::uint32_t> rows_;
    std::size_t size_ = 0;
};

// T is a string, or a struct of integers with no padding. It may tell a `likelyRow()`, where a
// value is looked for first. Values that lie there take no room in the hash set.
template <class T>
class TableInterner {
public:
    // Gives index 0 to the default value.
    explicit TableInterner(SharedLog<T, false>& table) : table_(table) { indexOf(T{}); }

    std::uint32_t indexOf(const T& value) {
        const auto next = static_cast<std::uint32_t>(table_.size());
        const auto matches = [&](std::uint32_t row) {
            return bytesOf(table_[row]) == bytesOf(value);
        };
        std::uint32_t index = likelyRowOf(value);
        if (index > next || (index < next && !matches(index))) {
            if (!rows_.hasRoomFor(1)) grow();
            index = rows_.findOrAdd(hashOf(value), matches, next);
        }
        if (index == next) table_.push(value);
        return index;
    }

    // Frees the hash set, which indexOf() needs.
    void close() { rows_ = {}; }

private:
    void grow() {
        rows_.reset(rows_.size());
        for (std::uint32_t row = 0; row < table_.size(); ++row)
            if (likelyRowOf(table_[row]) != row) rows_.add(hashOf(table_[row]), row);
    }

    static std::uint32_t likelyRowOf(const T& value) {
        if constexpr (requires { value.likelyRow(); })
            return value.likelyRow();
        else
            return ~std::uint32_t{0};
    }
    static std::string_view bytesOf(const T& value) {
        if constexpr (std::has_unique_object_representations_v<T>)
            return {reinterpret_cast<const char*>(&value), sizeof value};
        else
            return value;
    }
    static std::uint64_t hashOf(const T& value) {
        return XXH3_64bits(bytesOf(value).data(), bytesOf(value).size());
    }

    SharedLog<T, false>& table_;
    RowSet rows_;
};

}  // namespace tidemark::server

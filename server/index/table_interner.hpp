// Finds the rows of a table by their content, so that each value is kept once.
#pragma once

#include <xxhash.h>

#include "protocol/paged_vector.hpp"
#include "server/index/row_set.hpp"
#include "server/model/shared_log.hpp"

namespace tidemark::server {

// T is a string, or a struct of integers with no padding. A large hash set misses the cache at
// each search, so T may tell of two places where a value is looked for first:
// - `likelyRow()` is the row that it often has.
// - `anchor()` is a dense number that few values share. The first value with each is found by it.
template <class T>
class TableInterner {
public:
    // Gives index 0 to the default value.
    explicit TableInterner(SharedLog<T, false>& table) : table_(table) { table_.push(T{}); }

    std::uint32_t indexOf(const T& value) {
        const auto next = static_cast<std::uint32_t>(table_.size());
        const std::uint32_t index =
            bytesOf(value) == bytesOf(table_[0]) ? 0 : findOrAdd(value, next);
        if (index == next) table_.push(value);
        return index;
    }
    // Makes indexOf() quicker, if that follows soon.
    void expect(const T& value) const { rows_.expect(hashOf(value)); }

    // Frees what indexOf() needs.
    void close() {
        rows_ = {};
        firstByAnchor_ = {};
    }

private:
    static constexpr bool kHasLikelyRows = requires(T value) { value.likelyRow(); };
    static constexpr bool kHasAnchors = requires(T value) { value.anchor(); };

    std::uint32_t findOrAdd(const T& value, std::uint32_t next) {
        const auto matches = [&](std::uint32_t row) {
            return row == next || bytesOf(table_[row]) == bytesOf(value);
        };
        if constexpr (kHasLikelyRows)
            if (value.likelyRow() <= next && matches(value.likelyRow())) return value.likelyRow();
        if constexpr (kHasAnchors) {
            firstByAnchor_.growTo(std::size_t{value.anchor()} + 1);
            std::uint32_t& first = firstByAnchor_[value.anchor()];
            if (first == 0) first = next;
            if (matches(first)) return first;
        }
        if (!rows_.hasRoomFor(1))
            rows_.fill(
                2 * rows_.size(), next, [this](std::uint32_t row) { return isHashed(row); },
                [this](std::uint32_t row) { return hashOf(table_[row]); });
        return rows_.findOrAdd(hashOf(value), matches, next);
    }

    bool isHashed(std::uint32_t row) const {
        if (row == 0) return false;
        if constexpr (kHasLikelyRows)
            if (table_[row].likelyRow() == row) return false;
        if constexpr (kHasAnchors)
            if (firstByAnchor_[table_[row].anchor()] == row) return false;
        return true;
    }

    static std::string_view bytesOf(const T& value) {
        if constexpr (std::has_unique_object_representations_v<T>)
            return {reinterpret_cast<const char*>(&value), sizeof value};
        else
            return value;
    }
    [[gnu::flatten]] static std::uint64_t hashOf(const T& value) {
        return XXH3_64bits(bytesOf(value).data(), bytesOf(value).size());
    }

    SharedLog<T, false>& table_;
    protocol::PagedVector<std::uint32_t> firstByAnchor_;  // 0 for none
    RowSet rows_;
};

}  // namespace tidemark::server

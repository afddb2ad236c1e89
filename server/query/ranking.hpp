// Sums a great many items by key and picks the first few sums, in a few bytes for each item.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <vector>

namespace tidemark::server {

// Links the items that have equal keys, each to the next higher one.
class KeyChains {
public:
    KeyChains() = default;
    // By item; they are hashes.
    explicit KeyChains(const std::vector<std::uint64_t>& keys)
        : next_(keys.size(), kNone), follows_(keys.size()) {
        constexpr std::size_t kPrefetchDistance = 16;
        std::vector<std::uint32_t> slots(keys.size() + keys.size() / 2 + 1, kNone);
        const auto slotOf = [&](std::size_t item) {
            return (keys[item] >> 32) * slots.size() >> 32;
        };
        for (auto item = static_cast<std::uint32_t>(keys.size()); item-- > 0;) {
            if (item >= kPrefetchDistance)
                __builtin_prefetch(&slots[slotOf(item - kPrefetchDistance)]);
            std::size_t slot = slotOf(item);
            while (slots[slot] != kNone && keys[slots[slot]] != keys[item])
                if (++slot == slots.size()) slot = 0;
            next_[item] = slots[slot];
            if (slots[slot] != kNone) follows_[slots[slot]] = true;
            slots[slot] = item;
        }
    }

    // Visits the first item of each chain, in order.
    template <class Visit>
    void forEachChain(Visit visit) const {
        for (std::uint32_t item = 0; item < next_.size(); ++item)
            if (!follows_[item]) visit(item);
    }
    template <class Visit>
    void forEachItem(std::uint32_t first, Visit visit) const {
        for (std::uint32_t item = first; item != kNone; item = next_[item]) visit(item);
    }

private:
    static constexpr std::uint32_t kNone = std::numeric_limits<std::uint32_t>::max();

    std::vector<std::uint32_t> next_;
    std::vector<bool> follows_;
};

// Keeps the first `limit` of the rows that it is offered. `before` is a strict order.
template <class Row, class Before>
class FirstRows {
public:
    FirstRows(std::size_t limit, Before before) : limit_(limit), before_(std::move(before)) {}

    void offer(Row row) {
        if (hasCut_ && !before_(row, rows_[limit_])) return;
        rows_.push_back(std::move(row));
        if (rows_.size() / 2 <= limit_) return;
        // The first row past the limit stays, as the one to beat.
        const auto nth = rows_.begin() + static_cast<std::ptrdiff_t>(limit_);
        std::nth_element(rows_.begin(), nth, rows_.end(), before_);
        rows_.erase(nth + 1, rows_.end());
        hasCut_ = true;
    }

    // In order.
    std::vector<Row> take() {
        std::sort(rows_.begin(), rows_.end(), before_);
        if (rows_.size() > limit_)
            rows_.erase(rows_.begin() + static_cast<std::ptrdiff_t>(limit_), rows_.end());
        return std::move(rows_);
    }

private:
    std::size_t limit_;
    Before before_;
    std::vector<Row> rows_;
    bool hasCut_ = false;
};

}  // namespace tidemark::server

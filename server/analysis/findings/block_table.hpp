// A value for each of some live blocks. Ids count up, so pages of them are quicker than hashing.
#pragma once

#include <array>
#include <deque>
#include <unordered_map>
#include <utility>

#include "server/model/types.hpp"

namespace tidemark::server {

template <class T>
class BlockTable {
public:
    T& insert(BlockId id, T value) {
        if (unused_.empty()) {
            values_.emplace_back(0, T{});
            unused_.push_back(values_.size());
        }
        Page& page = pages_[id / kPageIds];
        ++page.live;
        const std::uint32_t slot = page.slots[id % kPageIds] = unused_.back();
        unused_.pop_back();
        values_[slot - 1] = {id, std::move(value)};
        return values_[slot - 1].second;
    }

    T* find(BlockId id) {
        const auto page = pages_.find(id / kPageIds);
        const std::uint32_t slot = page == pages_.end() ? 0 : page->second.slots[id % kPageIds];
        return slot == 0 ? nullptr : &values_[slot - 1].second;
    }

    // `id` is in the table. Its value stays where it is until the next insert().
    void erase(BlockId id) {
        const auto page = pages_.find(id / kPageIds);
        unused_.push_back(std::exchange(page->second.slots[id % kPageIds], 0));
        values_[unused_.back() - 1].first = 0;
        if (--page->second.live == 0 && pages_.size() > 1) pages_.erase(page);
    }

    template <class Visit>
    void forEach(Visit visit) {
        for (auto& [id, value] : values_)
            if (id != 0) visit(value);
    }

private:
    static constexpr BlockId kPageIds = 256;

    struct Page {
        std::array<std::uint32_t, kPageIds> slots{};  // from 1
        std::uint32_t live = 0;
    };

    std::unordered_map<BlockId, Page> pages_;
    std::deque<std::pair<BlockId, T>> values_;
    std::vector<std::uint32_t> unused_;
};

}  // namespace tidemark::server

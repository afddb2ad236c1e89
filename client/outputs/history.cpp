#include "client/outputs/history.hpp"

#include <algorithm>

namespace tidemark::client {

void History::add(SharedBytes bytes, bool isCheckpoint) {
    if (isCheckpoint) {
        starts_.push_back(first_ + entries_.size());
        checkpointBytes_ = bytes->size();
    }
    bytes_ += bytes->size() + kEntryOverheadBytes;
    while (!entries_.empty() && bytes_ > budgetBytes_ + checkpointBytes_) dropOldest();
    entries_.push_back(std::move(bytes));
    if (isCheckpoint) newestCheckpoint_ = entries_.back();
    std::erase_if(held_, [](const auto& entry) { return entry.expired(); });
}

void History::clear() {
    while (!entries_.empty()) dropOldest();
}

void History::dropOldest() {
    bytes_ -= entries_.front()->size() + kEntryOverheadBytes;
    if (entries_.front().use_count() > 1) held_.emplace_back(entries_.front());
    entries_.pop_front();
    ++first_;
    while (!starts_.empty() && starts_.front() < first_) starts_.pop_front();
    if (starts_.empty()) checkpointBytes_ = 0;
}

std::size_t History::heldBytes() const {
    std::size_t bytes = 0;
    std::size_t largest = 0;
    for (const auto& held : held_) {
        const SharedBytes entry = held.lock();
        if (!entry || entry == newestCheckpoint_.lock()) continue;
        bytes += entry->size();
        largest = std::max(largest, entry->size());
    }
    return bytes - largest;
}

std::size_t History::heldBytesAmong(const std::vector<SharedBytes>& entries) const {
    std::size_t bytes = 0;
    for (const SharedBytes& entry : entries) {
        const auto isIt = [&](const auto& held) { return held.lock() == entry; };
        if (entry != newestCheckpoint_.lock() && std::ranges::any_of(held_, isIt))
            bytes += entry->size();
    }
    return bytes;
}

History::Cursor History::resumeAt(const Cursor& cursor) const {
    if (cursor && *cursor >= first_) return cursor;
    if (starts_.empty()) return std::nullopt;
    return cursor ? starts_.back() : starts_.front();
}

std::vector<SharedBytes> History::read(Cursor& cursor, std::size_t maxBytes) const {
    std::vector<SharedBytes> next;
    const Cursor resumed = resumeAt(cursor);
    if (!resumed) return next;
    std::size_t index = *resumed - first_;
    for (std::size_t bytes = 0; index < entries_.size() && bytes < maxBytes; ++index) {
        next.push_back(entries_[index]);
        bytes += entries_[index]->size();
    }
    cursor = first_ + index;
    return next;
}

}  // namespace tidemark::client

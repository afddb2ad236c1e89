#include "client/outputs/history.hpp"

namespace tidemark::client {

void History::add(protocol::ByteView bytes, bool isCheckpoint) {
    if (isCheckpoint) {
        starts_.push_back(first_ + entries_.size());
        checkpointBytes_ = bytes.size();
    }
    entries_.push_back(std::make_shared<const protocol::Bytes>(bytes.begin(), bytes.end()));
    bytes_ += bytes.size() + kEntryOverheadBytes;
    while (entries_.size() > 1 && bytes_ > budgetBytes_ + checkpointBytes_) {
        bytes_ -= entries_.front()->size() + kEntryOverheadBytes;
        entries_.pop_front();
        ++first_;
        while (!starts_.empty() && starts_.front() < first_) starts_.pop_front();
        if (starts_.empty()) checkpointBytes_ = 0;
    }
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

// The newest part of the stream, which all viewers read at their own pace. However many there are
// and however slow, it takes bounded memory.
#pragma once

#include <deque>
#include <memory>
#include <optional>

#include "protocol/protocol.hpp"

namespace tidemark::client {

using SharedBytes = std::shared_ptr<const protocol::Bytes>;

class History {
public:
    // The number of the next entry that a viewer is to get; nothing until it has joined.
    using Cursor = std::optional<std::uint64_t>;

    // The newest checkpoint does not count towards `budgetBytes`.
    explicit History(std::size_t budgetBytes) : budgetBytes_(budgetBytes) {}

    // A checkpoint is one entry, so a viewer that has begun one always gets all of it.
    void add(SharedBytes bytes, bool isCheckpoint);
    // Viewers will need a new checkpoint.
    void clear();

    // The next entries, up to about `maxBytes`. A new viewer starts as far back as it can, and one
    // that has fallen behind skips as far ahead as it can.
    std::vector<SharedBytes> read(Cursor& cursor, std::size_t maxBytes) const;

    bool needsCheckpoint(const Cursor& cursor) const { return !resumeAt(cursor); }

    // The size of the entries that have been dropped here, and that viewers still hold. The newest
    // checkpoint does not count, nor the largest of the rest, which may be an older one.
    std::size_t heldBytes() const;
    std::size_t heldBytesAmong(const std::vector<SharedBytes>& entries) const;

private:
    static constexpr std::size_t kEntryOverheadBytes = 128;

    Cursor resumeAt(const Cursor& cursor) const;
    void dropOldest();

    std::size_t budgetBytes_;
    std::deque<SharedBytes> entries_;
    std::uint64_t first_ = 0;
    std::deque<std::uint64_t> starts_{0};  // the stream's own start, and checkpoints
    std::size_t bytes_ = 0;
    std::size_t checkpointBytes_ = 0;
    std::weak_ptr<const protocol::Bytes> newestCheckpoint_;
    std::vector<std::weak_ptr<const protocol::Bytes>> held_;
};

}  // namespace tidemark::client

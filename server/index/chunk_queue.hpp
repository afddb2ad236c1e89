// Holds chunks until it is their turn to be indexed, and decodes the next few on other threads.
//
// A step is written after the allocations and frees around it. Those are best summed up once the
// step is known, so Memory chunks wait for the next Timeline chunk.
#pragma once

#include "protocol/records.hpp"
#include "server/index/read_ahead.hpp"

namespace tidemark::server {

class ChunkQueue {
public:
    struct Chunk {
        std::shared_ptr<const protocol::Bytes> bytes;
        std::uint64_t offset = 0;
        std::optional<protocol::ChunkKind> kind;  // empty if it has no header
        // The one for its kind has its contents, or throws FormatError. For Memory, see batches().
        std::future<protocol::Definitions> definitions;
        std::shared_future<protocol::Timeline> timeline;
    };

    void push(protocol::ByteView chunk, std::uint64_t offset);
    bool empty() const { return chunks_.empty(); }
    // Whether the oldest chunk has waited long enough.
    bool isOldestDue() const;

    // The times of the steps in the next Timeline chunk, unless they have been taken before.
    std::vector<protocol::Time> takeNextSteps();
    Chunk pop();
    // After a Memory chunk is popped, the oldest batch is its own. It must be taken or skipped.
    ReadAhead& batches() { return batches_; }

private:
    void decodeAhead();

    std::deque<Chunk> chunks_;
    std::size_t decoding_ = 0;  // chunks at the front
    std::size_t bytes_ = 0;
    std::deque<std::shared_future<protocol::Timeline>> timelines_;  // empty once steps are taken
    ReadAhead batches_;
};

}  // namespace tidemark::server

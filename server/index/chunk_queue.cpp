#include "server/index/chunk_queue.hpp"

#include "protocol/tables.hpp"

namespace tidemark::server {
namespace {

constexpr std::size_t kMostDecodingChunks = 3 * ReadAhead::kDepth;
// A writer sends a Timeline chunk ten times a second, so this is enough for the fastest.
constexpr std::size_t kMostWaitingChunks = 512;
constexpr std::size_t kMostWaitingBytes = std::size_t{16} << 20;

template <class T>
std::future<T> contentsLater(const std::shared_ptr<const protocol::Bytes>& chunk) {
    return std::async(ReadAhead::policyFor(chunk->size()),
                      [chunk] { return protocol::decode<T>(protocol::unpack(*chunk)); });
}

}  // namespace

void ChunkQueue::push(protocol::ByteView chunk, std::uint64_t offset) {
    Chunk& added = chunks_.emplace_back(
        Chunk{std::make_shared<const protocol::Bytes>(chunk.begin(), chunk.end()), offset});
    if (const auto header = protocol::parseChunkHeader(chunk)) added.kind = header->kind;
    if (added.kind == protocol::ChunkKind::Timeline)
        timelines_.push_back(added.timeline = contentsLater<protocol::Timeline>(added.bytes));
    bytes_ += chunk.size();
    decodeAhead();
}

void ChunkQueue::decodeAhead() {
    while (decoding_ < std::min(chunks_.size(), kMostDecodingChunks) &&
           batches_.pending() < ReadAhead::kDepth) {
        Chunk& next = chunks_[decoding_++];
        if (next.kind == protocol::ChunkKind::Definitions)
            next.definitions = contentsLater<protocol::Definitions>(next.bytes);
        if (next.kind == protocol::ChunkKind::Memory)
            batches_.start(next.bytes->size(), [bytes = next.bytes](protocol::MemoryBatch& batch) {
                protocol::decodeMemory(protocol::unpack(*bytes), batch);
            });
    }
}

bool ChunkQueue::isOldestDue() const {
    if (empty()) return false;
    if (chunks_.size() > kMostWaitingChunks || bytes_ > kMostWaitingBytes) return true;
    const bool areOthersBusy =
        batches_.pending() >= ReadAhead::kDepth || chunks_.size() > kMostDecodingChunks;
    return areOthersBusy &&
           (chunks_.front().kind != protocol::ChunkKind::Memory || !timelines_.empty());
}

std::vector<protocol::Time> ChunkQueue::takeNextSteps() try {
    std::vector<protocol::Time> times;
    if (timelines_.empty() || !timelines_.front().valid()) return times;
    const std::shared_future<protocol::Timeline> next = std::exchange(timelines_.front(), {});
    for (const protocol::Step& step : next.get().steps) times.push_back(step.time);
    return times;
} catch (const protocol::FormatError&) {
    return {};  // it becomes a gap in its turn
}

ChunkQueue::Chunk ChunkQueue::pop() {
    decodeAhead();
    Chunk oldest = std::move(chunks_.front());
    chunks_.pop_front();
    --decoding_;
    bytes_ -= oldest.bytes->size();
    if (oldest.kind == protocol::ChunkKind::Timeline) timelines_.pop_front();
    return oldest;
}

}  // namespace tidemark::server

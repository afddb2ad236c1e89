#include "server/source/session/last_checkpoint.hpp"

#include "server/source/session/file_chunks.hpp"

namespace tidemark::server {

LastCheckpointReader::LastCheckpointReader(const CaptureFile& file, Ids ids,
                                           const std::stop_token& stop)
    : file_(file) {
    using protocol::ChunkKind;
    std::uint64_t begun = checkpoint_;
    std::uint64_t next = 1;
    bool isResuming = false;  // after a gap, from a checkpoint that a reader cannot skip
    std::uint64_t passedBytes = 0;
    std::uint64_t bytesBeforeBegun = 0;
    auto span = file.spans().begin();
    for (std::uint64_t offset = span->offset;;) {
        if (offset == span->end() && span + 1 != file.spans().end()) offset = (++span)->offset;
        if (offset + protocol::kChunkHeaderBytes > span->end()) break;
        if (stop.stop_requested()) throw Cancelled{};
        const auto header =
            protocol::parseChunkHeader(file.read(offset, protocol::kChunkHeaderBytes));
        if (!header || offset + header->chunkBytes() > span->end()) break;
        if (header->kind == ChunkKind::CheckpointStart) {
            begun = offset;
            bytesBeforeBegun = passedBytes;
            isResuming = header->sequence > next;
            next = std::max(next, header->sequence);
        }
        if (header->kind == ChunkKind::CheckpointEnd) {
            checkpoint_ = begun;
            bytesBefore_ = bytesBeforeBegun;
        }
        const bool isInOrder = header->sequence == next;
        next += isInOrder ? 1 : 0;
        const bool defines = header->kind == ChunkKind::Definitions ||
                             (header->kind == ChunkKind::Restated && isResuming);
        if (header->sequence == 0 || (ids == Ids::AsInWholeFile && isInOrder && defines))
            earlier_.emplace_back(offset, *header);
        offset += header->chunkBytes();
        passedBytes += header->chunkBytes();
    }
    std::erase_if(earlier_, [this](const auto& chunk) { return chunk.first >= checkpoint_; });
}

std::uint64_t LastCheckpointReader::skippedBytes() const {
    std::uint64_t bytes = bytesBefore_;
    for (const auto& [offset, header] : earlier_)
        if (header.sequence != 0) bytes -= header.chunkBytes();
    return bytes;
}

void LastCheckpointReader::follow(Store& store,
                                  const std::function<void(const ScannedChunk&)>& visit) const {
    for (const auto& [offset, header] : earlier_) {
        const protocol::Bytes chunk = file_.read(offset, header.chunkBytes());
        if (!protocol::checksumHolds(chunk)) {
            store.noteDamage(offset, chunk.size());
            continue;
        }
        header.sequence == 0 ? store.append(chunk, offset) : store.defineAhead(chunk, offset);
        visit({header, chunk, offset});
    }
    FileIndexer indexer(file_, store, checkpoint_);
    while (const auto chunk = indexer.next(file_.size())) visit(*chunk);
}

CapturePtr readFromLastCheckpoint(const StreamInFile& stream) {
    const auto file = std::make_shared<CaptureFile>(stream);
    Store store(file);
    LastCheckpointReader(*file).follow(store, [](const ScannedChunk& /*chunk*/) {});
    return store.snapshot();
}

}  // namespace tidemark::server

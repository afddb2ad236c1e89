#include "server/source/session/last_checkpoint.hpp"

#include "server/source/session/file_chunks.hpp"

namespace tidemark::server {

LastCheckpointReader::LastCheckpointReader(const CaptureFile& file, const std::stop_token& stop)
    : file_(file) {
    std::uint64_t begun = checkpoint_;
    for (std::uint64_t offset = begun; offset + protocol::kChunkHeaderBytes <= file.size();) {
        if (stop.stop_requested()) throw Cancelled{};
        const auto header =
            protocol::parseChunkHeader(file.read(offset, protocol::kChunkHeaderBytes));
        if (!header || offset + header->chunkBytes() > file.size()) break;
        if (header->sequence == 0) unnumbered_.emplace_back(offset, *header);
        if (header->kind == protocol::ChunkKind::CheckpointStart) begun = offset;
        if (header->kind == protocol::ChunkKind::CheckpointEnd) checkpoint_ = begun;
        offset += header->chunkBytes();
    }
}

void LastCheckpointReader::follow(Store& store,
                                  const std::function<void(const ScannedChunk&)>& visit) const {
    for (const auto& [offset, header] : unnumbered_) {
        if (offset >= checkpoint_) break;
        const protocol::Bytes chunk = file_.read(offset, header.chunkBytes());
        if (protocol::checksumHolds(chunk)) {
            store.append(chunk, offset);
            visit({header, chunk, offset});
        } else {
            store.noteDamage(offset, chunk.size());
        }
    }
    FileIndexer indexer(file_.file(), store, checkpoint_);
    while (const auto chunk = indexer.next(file_.size())) visit(*chunk);
}

CapturePtr readFromLastCheckpoint(const std::filesystem::path& path) {
    const auto file = std::make_shared<CaptureFile>(path);
    Store store(file);
    LastCheckpointReader(*file).follow(store, [](const ScannedChunk& /*chunk*/) {});
    return store.snapshot();
}

}  // namespace tidemark::server

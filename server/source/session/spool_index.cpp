#include "server/source/session/spool_index.hpp"

#include "server/model/spill_area.hpp"

namespace tidemark::server {

SpoolIndex::Reader::Reader(Spool::Part extent, const Reader* sibling)
    : part(std::move(extent)),
      store(part.source, sibling != nullptr ? &sibling->store : nullptr),
      indexer(part.source->file, store) {}

bool SpoolIndex::Reader::advance() {
    const std::uint64_t spilled = SpillArea::bytesSpilledByThisThread();
    const std::optional<ScannedChunk> chunk = indexer.next(part.bytes);
    if (chunk) {
        offset = chunk->offset + chunk->bytes.size();
        sequence = std::max(sequence, chunk->header.sequence);
    } else {
        store.catchUp();
    }
    part.source->indexBytes += SpillArea::bytesSpilledByThisThread() - spilled;
    return chunk.has_value();
}

bool SpoolIndex::follow(const Spool::Extent& extent) {
    const auto reads = [](const std::unique_ptr<Reader>& reader, const Spool::Part& part) {
        return reader && reader->part.source == part.source;
    };
    const bool wasCut = current_ && !reads(current_, extent.current);
    if (wasCut) sequenceAtCut_ = std::max(sequenceAtCut_, current_->sequence);
    // An index that has fallen a whole file behind skips ahead.
    if (reads(successor_, extent.current))
        current_ = std::move(successor_);
    else if (!reads(current_, extent.current))
        current_ = std::make_unique<Reader>(extent.current, current_.get());
    if (!reads(successor_, extent.successor))
        successor_ = extent.successor.source
                         ? std::make_unique<Reader>(extent.successor, current_.get())
                         : nullptr;
    current_->part = extent.current;
    if (successor_) successor_->part = extent.successor;
    return wasCut;
}

bool SpoolIndex::advance() {
    if (successor_ && successor_->sequence < current_->sequence && successor_->advance())
        return true;
    return current_->advance();
}

bool SpoolIndex::isPresentable() const {
    return current_->offset >= current_->part.startBytes && current_->sequence >= sequenceAtCut_;
}

}  // namespace tidemark::server

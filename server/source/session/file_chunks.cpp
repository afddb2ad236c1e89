#include "server/source/session/file_chunks.hpp"

namespace tidemark::server {

FileScanner::FileScanner(const File& file, std::uint64_t from)
    : file_(file), position_(from), scanner_([this](auto into) { return read(into); }, from) {}

FileScanner::FileScanner(const CaptureFile& file, std::uint64_t from)
    : FileScanner(file.file(), from) {
    spans_ = file.spans();
    while (spans_.size() > 1 && spans_.front().end() <= from) spans_ = spans_.subspan(1);
    if (spans_.front().offset > from) jumpTo(spans_.front().offset);
}

std::optional<ScannedChunk> FileScanner::next(std::uint64_t bytes) {
    while (true) {
        limit_ = spans_.empty() ? bytes : std::min(bytes, spans_.front().end());
        if (auto chunk = scanner_.next(); chunk || spans_.size() <= 1) return chunk;
        spans_ = spans_.subspan(1);
        jumpTo(spans_.front().offset);
    }
}

void FileScanner::jumpTo(std::uint64_t offset) { scanner_.jumpTo(position_ = offset); }

std::size_t FileScanner::read(std::span<std::uint8_t> into) {
    into = into.first(std::min<std::uint64_t>(into.size(), limit_ - std::min(limit_, position_)));
    file_.read(position_, into);
    position_ += into.size();
    return into.size();
}

std::optional<ScannedChunk> FileIndexer::next(std::uint64_t bytes) {
    const auto chunk = scanner_.next(bytes);
    if (!chunk) return std::nullopt;
    if (chunk->damage.bytes > 0) store_.noteDamage(chunk->damage.offset, chunk->damage.bytes);
    store_.append(chunk->bytes, chunk->offset);
    return chunk;
}

}  // namespace tidemark::server

#include "server/source/session/file_scanner.hpp"

namespace tidemark::server {

FileScanner::FileScanner(const File& file, std::uint64_t from)
    : file_(file), position_(from), scanner_([this](auto into) { return read(into); }, from) {}

std::optional<ScannedChunk> FileScanner::next(std::uint64_t bytes) {
    limit_ = bytes;
    return scanner_.next();
}

std::size_t FileScanner::read(std::span<std::uint8_t> into) {
    into = into.first(std::min<std::uint64_t>(into.size(), limit_ - position_));
    file_.read(position_, into);
    position_ += into.size();
    return into.size();
}

}  // namespace tidemark::server

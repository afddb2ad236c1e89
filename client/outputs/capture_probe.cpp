#include "client/outputs/capture_probe.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <tuple>

#include "protocol/last_chunk.hpp"
#include "protocol/tables.hpp"

namespace tidemark::client {
namespace {

// What is not a regular file is never opened, and reads as empty.
class ProbedFile {
public:
    explicit ProbedFile(const std::string& path) {
        struct stat status {};
        if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return;
        size_ = status.st_size;
        file_ = open(path.c_str(), O_RDONLY | O_CLOEXEC);
    }
    ProbedFile(const ProbedFile&) = delete;
    ~ProbedFile() {
        if (file_ >= 0) close(file_);
    }

    std::uint64_t size() const { return size_; }

    // What cannot be read is zeros, which no checksum takes for a chunk.
    protocol::Bytes read(std::uint64_t offset, std::size_t count) const {
        protocol::Bytes bytes(count);
        std::ignore = pread(file_, bytes.data(), count, static_cast<off_t>(offset));
        return bytes;
    }

private:
    int file_ = -1;
    std::uint64_t size_ = 0;
};

}  // namespace

std::optional<protocol::Process> writerOf(const std::string& path) {
    protocol::Bytes start = ProbedFile(path).read(protocol::kPreambleBytes, 16384);
    const std::optional<protocol::ChunkHeader> header = protocol::parseChunkHeader(start);
    if (!header || header->chunkBytes() > start.size()) return std::nullopt;
    try {
        start.resize(header->chunkBytes());
        return protocol::decode<protocol::Process>(protocol::unpack(start));
    } catch (const protocol::FormatError&) {
        return std::nullopt;
    }
}

bool holdsOtherData(const std::string& path) {
    return !path.ends_with(".tide") && ProbedFile(path).size() != 0 && !writerOf(path);
}

bool isCutShort(const std::string& path) {
    if (!writerOf(path)) return false;
    const ProbedFile file(path);
    const auto last =
        protocol::lastNumberedChunk(file.size(), std::bind_front(&ProbedFile::read, &file));
    return !last || last->kind != protocol::ChunkKind::End;
}

}  // namespace tidemark::client

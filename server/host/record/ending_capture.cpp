#include "server/host/record/ending_capture.hpp"

#include <sys/mman.h>

#include "protocol/chunk.hpp"

namespace tidemark::server {

File makeEndingCapture(const std::filesystem::path& path, protocol::ByteView ending) {
    const File capture = File::openToRead(path);
    const int descriptor = memfd_create("tidemark-ending", MFD_CLOEXEC);
    if (descriptor < 0) throwSystemError("summarise", capture.name());
    File joined(descriptor, "/proc/self/fd/" + std::to_string(descriptor));
    std::uint64_t written = 0;
    const auto add = [&](protocol::ByteView bytes) {
        joined.write(written, bytes);
        written += bytes.size();
    };

    add(capture.read(0, protocol::kPreambleBytes));
    const auto size = static_cast<std::uint64_t>(capture.status().st_size);
    for (std::uint64_t at = written; at + protocol::kChunkHeaderBytes <= size;) {
        const auto header =
            protocol::parseChunkHeader(capture.read(at, protocol::kChunkHeaderBytes));
        if (!header || at + header->chunkBytes() > size) break;
        if (header->sequence == 0) add(capture.read(at, header->chunkBytes()));
        at += header->chunkBytes();
    }
    add(ending);
    return joined;
}

}  // namespace tidemark::server

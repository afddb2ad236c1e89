#include "server/host/record/ending_capture.hpp"

#include <sys/mman.h>

#include "protocol/chunk.hpp"

namespace tidemark::server {

StreamInFile makeEndingCapture(const StreamInFile& stream, protocol::ByteView ending) {
    const File& capture = stream.source->file;
    const int descriptor = memfd_create("tidemark-ending", MFD_CLOEXEC);
    if (descriptor < 0) throwSystemError("summarise", capture.name());
    File joined(descriptor, capture.name());
    std::uint64_t written = 0;
    const auto add = [&](protocol::ByteView bytes) {
        joined.write(written, bytes);
        written += bytes.size();
    };

    add(capture.read(0, protocol::kPreambleBytes));
    for (const FileSpan& span : stream.spans)
        for (std::uint64_t at = span.offset; at + protocol::kChunkHeaderBytes <= span.end();) {
            const auto header =
                protocol::parseChunkHeader(capture.read(at, protocol::kChunkHeaderBytes));
            if (!header || at + header->chunkBytes() > span.end()) break;
            if (header->sequence == 0) add(capture.read(at, header->chunkBytes()));
            at += header->chunkBytes();
        }
    add(ending);
    return {std::make_shared<const ListedFile>(ListedFile{std::move(joined), written})};
}

}  // namespace tidemark::server

#pragma once

#include "server/base/file.hpp"
#include "server/index/store.hpp"

namespace tidemark::server {

// A capture on disk as it was when opened, followed by the symbols that this reader added.
class CaptureFile : public ChunkSource {
public:
    // Throws Error unless it is a capture that this version can read.
    explicit CaptureFile(File file);
    explicit CaptureFile(const std::filesystem::path& path) : CaptureFile(File::openToRead(path)) {}

    const File& file() const { return file_; }
    std::uint64_t size() const { return opened_.st_size; }

    // Returns the chunk's offset. Not while other threads read.
    std::uint64_t add(protocol::ByteView symbols);
    // Puts what was added in the file too, unless that is read-only, changed or still being
    // written.
    void appendToDisk() const;

    protocol::Bytes read(std::uint64_t offset, std::size_t bytes) const override;
    void saveAs(const std::filesystem::path& target, const std::stop_token& stop) const;

private:
    File file_;
    struct stat opened_;
    protocol::Bytes start_;  // takes in the random recording id, so it tells one run from the next
    protocol::Bytes added_;
};

}  // namespace tidemark::server

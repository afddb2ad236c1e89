// The file of a capture, which its reader may add symbols to but never changes otherwise.
#pragma once

#include <optional>

#include "server/index/store.hpp"
#include "server/source/session/job_listing.hpp"

namespace tidemark::server {

// One process's capture on disk as it was when opened, followed by the symbols that this reader
// added.
class CaptureFile : public ChunkSource {
public:
    // Throws Error unless it is a capture that this version can read.
    explicit CaptureFile(const StreamInFile& stream);
    // These two take the whole file for one stream.
    explicit CaptureFile(File file);
    explicit CaptureFile(const std::filesystem::path& path) : CaptureFile(File::openToRead(path)) {}

    const File& file() const { return file_; }
    protocol::StreamId stream() const { return stream_; }
    // Where its chunks lie, in order; at least one.
    const std::vector<FileSpan>& spans() const { return spans_; }
    std::uint64_t streamBytes() const;
    std::uint64_t size() const { return size_; }  // of the whole file
    // Tells this content from any other that the file has had. Empty if it has changed since it
    // was opened, other than by appendToDisk().
    std::optional<std::uint64_t> version() const;

    // Returns the chunk's offset.
    std::uint64_t add(protocol::ByteView symbols);
    // Puts what was added in the file too, unless that is read-only, changed or still being
    // written. A crash meanwhile leaves a torn chunk at the end, which readers pass over.
    void appendToDisk();
    // Those that are not in the file.
    protocol::Bytes& addedSymbols() { return added_; }

    protocol::Bytes read(std::uint64_t offset, std::size_t bytes) const override;
    void saveAs(const std::filesystem::path& target, const std::stop_token& stop) const;

private:
    File file_;
    struct stat opened_;
    std::uint64_t size_ = opened_.st_size;
    protocol::Bytes start_;  // takes in the random recording id, so it tells one run from the next
    protocol::Bytes added_;
    protocol::StreamId stream_ = 0;
    std::vector<FileSpan> spans_;
    bool hasGrownSinceListing_ = false;
};

}  // namespace tidemark::server

// Writes an import's chunks to a file.
#pragma once

#include "client/stream/sink.hpp"
#include "protocol/chunk.hpp"
#include "protocol/records.hpp"
#include "server/base/file.hpp"

namespace tidemark::server::importing {

// Holds a stream's chunks until they are saved. A file may name its process only after many
// definitions, so the opening is written here, and not by the stream.
class CaptureSink final : public client::Sink {
public:
    explicit CaptureSink(File& file);

    protocol::Process& process() { return process_; }

    void write(Part part, protocol::ByteView bytes) override;
    std::size_t heldBytes() const { return held_.size(); }
    // What it holds is dropped, unless some of the stream has been saved.
    void forgetStart();
    // Says again who the process is, if that has changed.
    void save();

private:
    void append(protocol::ByteView bytes);

    File& file_;
    std::uint64_t offset_ = 0;
    protocol::Process process_;
    std::uint64_t savedRecordingId_ = 0;
    protocol::Bytes savedProcess_;
    protocol::Bytes held_;
    protocol::ChunkPacker packer_;
};

}  // namespace tidemark::server::importing

#include "server/source/import/builder/capture_sink.hpp"

#include <random>

#include "protocol/tables.hpp"
#include "server/source/import/syntax/limits.hpp"

namespace tidemark::server::importing {

CaptureSink::CaptureSink(File& file) : file_(file) {
    std::random_device random;
    process_.recordingId = std::uint64_t{random()} << 32 | random();
}

void CaptureSink::write(Part part, protocol::ByteView bytes) {
    if (part != Part::Opening) held_.insert(held_.end(), bytes.begin(), bytes.end());
}

void CaptureSink::forgetStart() {
    if (offset_ == 0) held_.clear();
}

void CaptureSink::save() {
    if (offset_ == 0) {
        append(protocol::preamble());
        savedRecordingId_ = process_.recordingId;
    }
    process_.recordingId = savedRecordingId_;  // another would start another recording
    for (std::string* const text : {&process_.name, &process_.commandLine, &process_.host})
        text->resize(std::min(text->size(), kMaxProcessText));
    const protocol::Payload process = protocol::encode(process_);
    if (process.bytes != savedProcess_)
        append(packer_.pack(protocol::ChunkKind::Process, 0, process));
    savedProcess_ = process.bytes;
    append(held_);
    held_.clear();
}

void CaptureSink::append(protocol::ByteView bytes) {
    file_.write(offset_, bytes);
    offset_ += bytes.size();
}

}  // namespace tidemark::server::importing

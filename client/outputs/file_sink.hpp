// The capture that an app writes itself.
#pragma once

#include <string>

#include "client/files/growing_capture.hpp"
#include "client/stream/sink.hpp"

namespace tidemark::client {

class FileSink final : public Sink {
public:
    // Throws WriteError.
    explicit FileSink(std::string path) : file_(std::move(path), GrowingCapture::Writer::App) {}
    ~FileSink() override;

    void write(Part part, protocol::ByteView bytes) override;
    int error() const override { return error_; }

    // Returns what the user must be told, if anything: that the capture is incomplete, elsewhere or
    // lost. Only if the message will be seen may the capture be saved under another name.
    std::string close(bool mayMove);

private:
    GrowingCapture file_;
    int error_ = 0;
    bool isClosed_ = false;
};

}  // namespace tidemark::client

#pragma once

#include <string>

#include "client/collector/sink.hpp"
#include "client/outputs/earlier_file.hpp"

namespace tidemark::client {

// Appends the stream to a file, which it keeps locked so that no reader adds symbols meanwhile.
class FileSink final : public Sink {
public:
    // Throws std::system_error: with std::errc::operation_would_block if another process is
    // writing this file, which is then left as it is.
    explicit FileSink(std::string path);
    ~FileSink() override;

    void write(Part part, protocol::ByteView bytes) override;
    int error() const override { return error_; }

    // Empty, or why writing has stopped. What was written before can still be opened.
    std::string failure() const;

private:
    void setEarlierAside();

    std::string path_;
    EarlierFile earlier_;
    int file_;
    int error_ = 0;
};

}  // namespace tidemark::client

// Where an export goes. Files take their names only once all of them are whole.
#pragma once

#include <deque>

#include "protocol/records.hpp"
#include "server/base/output_file.hpp"
#include "server/model/types.hpp"

namespace tidemark::server {

std::vector<std::int32_t> devicesOf(const Capture& capture);
std::filesystem::path pathForDevice(const std::filesystem::path& path, std::int32_t device);

class Output {
public:
    // "-" is standard output.
    Output(std::filesystem::path path, const Paths& sources, const OutputFile::KindTest& isExport)
        : path_(std::move(path)), file_(path_, OutputFile::Kind::Export, sources, isExport) {}

    const std::filesystem::path& path() const { return path_; }
    OutputFile& file() { return file_; }

    // What is appended here is written by a later flush.
    std::string& buffer() { return buffer_; }
    void flushIfFull() {
        if (buffer_.size() >= kBufferBytes) flush();
    }
    void flush();

private:
    static constexpr std::size_t kBufferBytes = 256 << 10;

    std::filesystem::path path_;
    OutputFile file_;
    std::string buffer_;
};

// One output, or one for each device.
class Outputs {
public:
    Outputs(const std::filesystem::path& path, std::vector<std::int32_t> devices,
            const Paths& sources, const OutputFile::KindTest& isExport);

    std::size_t size() const { return outputs_.size(); }
    Output& operator[](std::size_t index) { return outputs_[index]; }
    // Events of no device go to all.
    bool takes(std::size_t index, std::int32_t device) const {
        return devices_.empty() || device == protocol::kHost || devices_[index] == device;
    }

    std::vector<std::filesystem::path> commit();

private:
    std::vector<std::int32_t> devices_;
    std::deque<Output> outputs_;
};

}  // namespace tidemark::server

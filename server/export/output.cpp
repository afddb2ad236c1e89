#include "server/export/output.hpp"

#include <fmt/core.h>

#include <cstdio>

namespace tidemark::server {

Output::Output(std::filesystem::path path) : path_(std::move(path)) {
    if (path_ != "-") file_.emplace(path_);
}

void Output::flush() {
    if (file_) {
        file_->file().write(
            written_, {reinterpret_cast<const std::uint8_t*>(buffer_.data()), buffer_.size()});
    } else if (std::fwrite(buffer_.data(), 1, buffer_.size(), stdout) != buffer_.size() ||
               std::fflush(stdout) != 0) {
        throwSystemError("write", "to standard output");
    }
    written_ += buffer_.size();
    buffer_.clear();
}

Outputs::Outputs(const std::filesystem::path& path, std::vector<std::int32_t> devices)
    : devices_(std::move(devices)) {
    if (devices_.empty()) outputs_.emplace_back(path);
    for (const std::int32_t device : devices_)
        outputs_.emplace_back(path.parent_path() / fmt::format("{}.device{}{}",
                                                               path.stem().string(), device,
                                                               path.extension().string()));
}

std::vector<std::filesystem::path> Outputs::commit() {
    // A full disk shows here, before any file has been replaced.
    for (Output& output : outputs_) {
        output.flush();
        if (OutputFile* file = output.file()) file->file().sync();
    }
    std::vector<std::filesystem::path> paths;
    for (Output& output : outputs_) {
        if (output.file() == nullptr) continue;
        output.file()->commit();
        paths.push_back(output.path());
    }
    return paths;
}

}  // namespace tidemark::server

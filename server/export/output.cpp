#include "server/export/output.hpp"

#include <fmt/core.h>

#include <cstdio>
#include <set>

#include "server/query/columns.hpp"
#include "server/query/overview.hpp"
#include "server/query/spans.hpp"

namespace tidemark::server {

std::vector<std::int32_t> devicesOf(const Capture& capture) {
    std::set<std::int32_t> devices;
    for (const TrackGroup& group : trackGroups(capture)) devices.insert(group.device);
    for (const protocol::PoolDef& pool : definedPools(capture)) devices.insert(pool.device);
    devices.erase(protocol::kHost);
    return {devices.begin(), devices.end()};
}

std::filesystem::path pathForDevice(const std::filesystem::path& path, std::int32_t device) {
    return path.parent_path() /
           fmt::format("{}.device{}{}", path.stem().string(), device, path.extension().string());
}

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
    for (const std::int32_t device : devices_) outputs_.emplace_back(pathForDevice(path, device));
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

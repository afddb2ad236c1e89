#include "server/output/export/output.hpp"

#include <fmt/core.h>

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

void Output::flush() {
    file_.append({reinterpret_cast<const std::uint8_t*>(buffer_.data()), buffer_.size()});
    buffer_.clear();
}

Outputs::Outputs(const std::filesystem::path& path, std::vector<std::int32_t> devices,
                 const Paths& sources, const OutputFile::KindTest& isExport)
    : devices_(std::move(devices)) {
    if (devices_.empty()) outputs_.emplace_back(path, sources, isExport);
    for (const std::int32_t device : devices_)
        outputs_.emplace_back(pathForDevice(path, device), sources, isExport);
}

std::vector<std::filesystem::path> Outputs::commit() {
    // A full disk shows here, before any file has been replaced.
    for (Output& output : outputs_) {
        output.flush();
        output.file().sync();
    }
    std::vector<std::filesystem::path> paths;
    for (Output& output : outputs_) {
        output.file().commit();
        if (output.path() != "-") paths.push_back(output.path());
    }
    return paths;
}

}  // namespace tidemark::server

#include "server/host/hooks/mapped_file.hpp"

#include <fmt/core.h>
#include <cinttypes>
#include <filesystem>
#include <fstream>

namespace tidemark::server {

FileOfArea fileMappedAt(std::uint32_t pid, std::uint64_t address) {
    std::ifstream maps(fmt::format("/proc/{}/maps", pid));
    for (std::string line; std::getline(maps, line);) {
        AddressSpan span;
        if (std::sscanf(line.c_str(), "%" SCNx64 "-%" SCNx64, &span.begin, &span.end) == 2 &&
            span.contains(address))
            return {span, line.substr(std::min(line.find('/'), line.size()))};
    }
    return {};
}

std::unique_ptr<ElfFile> openMappedFile(std::uint32_t pid, const FileOfArea& mapped) {
    const std::string folder = fmt::format("/proc/{}/", pid);
    std::error_code ignored;
    const std::string link =
        std::filesystem::read_symlink(folder + "exe", ignored) == mapped.path
            ? "exe"
            : fmt::format("map_files/{:x}-{:x}", mapped.span.begin, mapped.span.end);
    for (const std::string& path : {folder + link, folder + "root" + mapped.path, mapped.path})
        if (auto file = ElfFile::open(path)) return file;
    return nullptr;
}

}  // namespace tidemark::server

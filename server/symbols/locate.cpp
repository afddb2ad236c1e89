#include "server/symbols/locate.hpp"

#include <elfutils/libdwelf.h>
#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <climits>

#include "server/symbols/symbolizer.hpp"

namespace tidemark::server {
namespace {

namespace fs = std::filesystem;
using protocol::ModuleDef;
using protocol::Process;

bool ranHere(const Process& process) {
    std::array<char, HOST_NAME_MAX + 1> host{};
    ::gethostname(host.data(), host.size() - 1);
    return process.host == host.data();
}

// Why `file` cannot be taken for `module`; empty if it can.
std::string_view objection(const ElfFile& file, const ModuleDef& module, const Process& process) {
    if (file.buildId() != module.buildId) return "is not the build that was recorded";
    if (!module.buildId.empty()) return {};
    if (!ranHere(process)) return "has no build id, and was recorded on another machine";
    if (file.modifiedUnixNs() > process.startUnixNs) {
        return "has no build id, and was changed after the program started";
    }
    return {};
}

// The links through which a running process still holds files that were deleted or replaced.
std::vector<fs::path> linksToDeletedFiles(const ModuleDef& module, const Process& process) {
    const fs::path folder = fmt::format("/proc/{}", process.pid);
    std::vector<fs::path> links{folder / "exe"};
    std::error_code error;
    for (fs::directory_iterator entry(folder / "map_files", error), end; !error && entry != end;
         entry.increment(error)) {
        links.push_back(entry->path());
    }
    std::erase_if(links, [&](const fs::path& link) {
        const std::string target = fs::read_symlink(link, error);
        return module.buildId.empty() ? target != module.path + " (deleted)"
                                      : !target.ends_with(" (deleted)");
    });
    return links;
}

std::unique_ptr<ElfFile> findByBuildId(const std::string& id, const fs::path& debugRoot) {
    if (id.size() < 3 || id.find_first_not_of("0123456789abcdef") != std::string::npos) return {};
    auto file =
        ElfFile::open(debugRoot / ".build-id" / id.substr(0, 2) / (id.substr(2) + ".debug"));
    return file && file->buildId() == id ? std::move(file) : nullptr;
}

std::unique_ptr<ElfFile> findByDebugLink(const ModuleDef& module, const ElfFile& binary,
                                         const fs::path& debugRoot) {
    GElf_Word crc = 0;
    const char* name = dwelf_elf_gnu_debuglink(binary.elf(), &crc);
    if (name == nullptr) return nullptr;
    std::error_code ignored;
    const fs::path home = fs::weakly_canonical(module.path, ignored).parent_path();
    for (const fs::path& folder : {home, home / ".debug", debugRoot / home.relative_path()}) {
        if (fs::equivalent(folder / name, module.path, ignored)) continue;
        auto file = ElfFile::open(folder / name);
        if (!file) continue;
        if (module.buildId.empty() ? file->crc32() == crc : file->buildId() == module.buildId) {
            return file;
        }
    }
    return nullptr;
}

// A folder of the user's own may hold debug files, or unstripped binaries, under any names.
std::unique_ptr<ElfFile> findAnywhereUnder(const std::string& id, const fs::path& folder) {
    std::error_code error;
    for (fs::recursive_directory_iterator
             entry(folder, fs::directory_options::skip_permission_denied, error),
         end;
         !error && entry != end; entry.increment(error)) {
        auto file = ElfFile::open(entry->path());
        if (file && file->buildId() == id && file->hasDebugInfo()) return file;
    }
    return nullptr;
}

}  // namespace

LocatedBinary locateBinary(const ModuleDef& module, const Process& process) {
    std::error_code ignored;
    std::string_view problem =
        fs::exists(module.path, ignored) ? "cannot be read as a binary" : "is missing";
    if (auto file = ElfFile::open(module.path)) {
        problem = objection(*file, module, process);
        if (problem.empty()) return {std::move(file)};
    }
    if (ranHere(process)) {
        for (const fs::path& link : linksToDeletedFiles(module, process)) {
            auto file = ElfFile::open(link);
            if (file && objection(*file, module, process).empty()) return {std::move(file)};
        }
    }
    return {nullptr, fmt::format("{} {}, so its frames have no names", module.path, problem)};
}

std::unique_ptr<ElfFile> locateDebugFile(const ModuleDef& module, const ElfFile* binary,
                                         const fs::path& debugRoot) {
    auto file = findByBuildId(module.buildId, debugRoot);
    if (!file && binary != nullptr) file = findByDebugLink(module, *binary, debugRoot);
    if (!file && !module.buildId.empty() && debugRoot != kSystemDebugRoot)
        file = findAnywhereUnder(module.buildId, debugRoot);
    return file;
}

}  // namespace tidemark::server

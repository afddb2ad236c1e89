#include "server/source/symbols/locate.hpp"

#include <elfutils/libdwelf.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>

#include "server/source/symbols/build_ids.hpp"
#include "server/source/symbols/symbolizer.hpp"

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

std::string anotherBuild(const ElfFile& file, const ModuleDef& module) {
    const auto shown = [](const std::string& id) { return id.empty() ? "none" : id; };
    return fmt::format("{} (its build id is {}, and the recorded one is {})", kAnotherBuild,
                       shown(file.buildId()), shown(module.buildId));
}

// Why `file` cannot be taken for `module`; empty if it can.
std::string objection(const ElfFile& file, const ModuleDef& module, const Process& process) {
    if (file.buildId() != module.buildId) return anotherBuild(file, module);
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

// Each way to look gives the module's debug file or null, and notes those of other builds.
class DebugFileSearch {
public:
    DebugFileSearch(const ModuleDef& module, const ElfFile* binary, const fs::path& debugRoot)
        : module_(module), debugRoot_(debugRoot) {
        const char* link =
            binary != nullptr ? dwelf_elf_gnu_debuglink(binary->elf(), &crc_) : nullptr;
        if (link != nullptr) linkedName_ = link;
    }

    std::unique_ptr<ElfFile> byBuildId() {
        const std::string& id = module_.buildId;
        if (id.size() < 3 || id.find_first_not_of("0123456789abcdef") != std::string::npos)
            return {};
        return openIfRight(debugRoot_ / ".build-id" / id.substr(0, 2) / (id.substr(2) + ".debug"));
    }

    std::unique_ptr<ElfFile> byDebugLink() {
        if (linkedName_.empty()) return nullptr;
        std::error_code ignored;
        const fs::path home = fs::weakly_canonical(module_.path, ignored).parent_path();
        for (const fs::path& folder : {home, home / ".debug", debugRoot_ / home.relative_path()}) {
            if (fs::equivalent(folder / linkedName_, module_.path, ignored)) continue;
            if (auto file = openIfRight(folder / linkedName_)) return file;
        }
        return nullptr;
    }

    // A folder of the user's own may hold debug files, or unstripped binaries, under any names.
    // Only one that is named after the module was surely meant for it.
    std::unique_ptr<ElfFile> anywhereUnderRoot() {
        const std::string moduleName = fs::path(module_.path).filename();
        std::error_code error;
        for (fs::recursive_directory_iterator
                 entry(debugRoot_, fs::directory_options::skip_permission_denied, error),
             end;
             !error && entry != end; entry.increment(error)) {
            const fs::path& path = entry->path();
            auto file = ElfFile::open(path);
            if (!file || !file->hasDebugInfo()) continue;
            if (file->buildId() == module_.buildId) return file;
            const std::string name = path.filename();
            if (name == linkedName_ || name == moduleName ||
                (path.stem() == moduleName && path.extension() != ".o"))
                noteMismatch(path, anotherBuild(*file, module_));
        }
        return nullptr;
    }

    std::vector<std::string> takeMismatches() { return std::move(mismatches_); }

private:
    std::unique_ptr<ElfFile> openIfRight(const fs::path& path) {
        auto file = ElfFile::open(path);
        if (!file) return nullptr;
        if (module_.buildId.empty() ? file->crc32() == crc_ : file->buildId() == module_.buildId)
            return file;
        noteMismatch(path,
                     module_.buildId.empty()
                         ? fmt::format("{} (its checksum is {:08x}, and the debug link has {:08x})",
                                       kAnotherBuild, file->crc32(), crc_)
                         : anotherBuild(*file, module_));
        return nullptr;
    }

    void noteMismatch(const fs::path& path, const std::string& objection) {
        constexpr std::size_t kMostNamed = 3;
        std::string sentence = fmt::format("the debug file {} {}, so it was not used for {}",
                                           path.string(), objection, module_.path);
        if (mismatches_.size() < kMostNamed && std::ranges::count(mismatches_, sentence) == 0)
            mismatches_.push_back(std::move(sentence));
    }

    const ModuleDef& module_;
    const fs::path& debugRoot_;
    std::string linkedName_;
    GElf_Word crc_ = 0;
    std::vector<std::string> mismatches_;
};

}  // namespace

LocatedBinary locateBinary(const ModuleDef& module, const Process& process) {
    std::error_code ignored;
    std::string problem =
        fs::exists(module.path, ignored) ? "cannot be read as a binary" : "is missing";
    if (auto file = ElfFile::open(module.path)) {
        problem = objection(*file, module, process);
        if (problem.empty()) return {std::move(file)};
    }
    if (ranHere(process)) {
        std::vector<fs::path> links = linksToDeletedFiles(module, process);
        // A process in a container has files of its own.
        links.emplace_back(fmt::format("/proc/{}/root{}", process.pid, module.path));
        for (const fs::path& link : links) {
            auto file = ElfFile::open(link);
            if (file && objection(*file, module, process).empty()) return {std::move(file)};
        }
    }
    return {nullptr, fmt::format("{} {}, so its frames have no names", module.path, problem)};
}

LocatedDebugFile locateDebugFile(const ModuleDef& module, const ElfFile* binary,
                                 const fs::path& debugRoot) {
    DebugFileSearch search(module, binary, debugRoot);
    auto file = search.byBuildId();
    if (!file) file = search.byDebugLink();
    if (!file && !module.buildId.empty() && debugRoot != kSystemDebugRoot)
        file = search.anywhereUnderRoot();
    if (file) return {std::move(file)};
    return {nullptr, search.takeMismatches()};
}

}  // namespace tidemark::server

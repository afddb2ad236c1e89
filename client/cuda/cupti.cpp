#include "client/cuda/cupti.hpp"

#include <link.h>
#include <set>
#include <vector>

#include "client/cuda/driver.hpp"
#include "client/injected/switches.hpp"

namespace tidemark::client::cuda {
namespace {

std::vector<std::string> loadedLibraries() {
    std::vector<std::string> paths;
    dl_iterate_phdr(
        [](dl_phdr_info* library, std::size_t /*size*/, void* data) {
            static_cast<std::vector<std::string>*>(data)->emplace_back(library->dlpi_name);
            return 0;
        },
        &paths);
    return paths;
}

// The path of a loaded library whose file name begins with `name`, or nothing.
std::string loadedCopyOf(std::string_view name) {
    for (const std::string& path : loadedLibraries())
        if (path.substr(path.rfind('/') + 1).starts_with(name)) return path;
    return {};
}

// A PyTorch that is imported later is given whichever copy is loaded, and may need its own.
std::vector<std::string> foldersOfPythonPackages() {
    std::set<std::string> roots;
    for (const std::string& path : loadedLibraries())
        for (const std::string_view name : {"/site-packages/", "/dist-packages/"})
            if (const std::size_t at = path.rfind(name); at != std::string::npos)
                roots.insert(path.substr(0, at + name.size()));
    std::vector<std::string> folders;
    for (const std::string& root : roots)
        for (const char* const folder : {"nvidia/cu13/lib/", "nvidia/cuda_cupti/lib/"})
            folders.push_back(root + folder);
    return folders;
}

// Each ends in a slash, but for the empty one, which stands for the loader's own search.
std::vector<std::string> foldersToSearch() {
    std::vector<std::string> folders = foldersOfPythonPackages();
    if (const std::string runtime = loadedCopyOf("libcudart.so"); !runtime.empty()) {
        const std::string beside = runtime.substr(0, runtime.rfind('/') + 1);
        folders.insert(folders.end(), {beside, beside + "../../cuda_cupti/lib/"});
    }
    folders.emplace_back();
    for (const std::string_view root : {valueOf("CUDA_HOME"), std::string_view("/usr/local/cuda")})
        for (const char* const folder : {"/lib64/", "/extras/CUPTI/lib64/"})
            if (!root.empty()) folders.push_back(std::string(root) + folder);
    folders.emplace_back(TIDEMARK_CUPTI_FOLDER "/");
    return folders;
}

// Two copies of CUPTI cannot both attach, so the app's is the only choice if it has one.
std::vector<std::string> candidates() {
    if (const std::string_view chosen = valueOf(kCuptiVariable); !chosen.empty())
        return {std::string(chosen)};
    if (const std::string loaded = loadedCopyOf("libcupti"); !loaded.empty()) return {loaded};
    const int newest = driverVersion() / 1000;
    std::vector<std::string> paths;
    for (const std::string& folder : foldersToSearch())
        for (int major = newest; major >= 12; --major)
            paths.push_back(folder + "libcupti.so." + std::to_string(major));
    return paths;
}

void* openCupti() {
    for (const std::string& path : candidates())
        if (void* const handle = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL)) return handle;
    return nullptr;
}

}  // namespace

const Cupti& cupti() {
    static const Cupti table{{openCupti()}};
    return table;
}

std::uint32_t cuptiVersion() {
    std::uint32_t version = 0;
    cupti().cuptiGetVersion(&version);
    return version;
}

std::string describe(CUptiResult result) {
    const char* name = nullptr;
    cupti().cuptiGetResultString(result, &name);
    return std::string(name != nullptr ? name : "error") + " (" + std::to_string(result) + ")";
}

}  // namespace tidemark::client::cuda

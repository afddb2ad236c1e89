#include "server/symbols/binary.hpp"

#include "server/symbols/locate.hpp"
#include "server/symbols/names.hpp"

namespace tidemark::server {
namespace {

// These are stripped as a rule, and still name every function that a program calls.
bool isSystemLibrary(std::string_view path) {
    return path.starts_with("/lib") || path.starts_with("/usr/lib");
}

// The kernel's own library has no file.
bool isVdso(std::string_view path) { return path.find("linux-vdso") != std::string_view::npos; }

}  // namespace

Binary::Binary(const protocol::ModuleDef& module, const protocol::Process& process,
               const std::filesystem::path& debugRoot) {
    LocatedBinary located = locateBinary(module, process);
    file_ = std::move(located.file);
    if (file_) debugInfo_.emplace(*file_);
    if (!debugInfo_ || debugInfo_->empty()) {
        debugFile_ = locateDebugFile(module, file_.get(), debugRoot);
    }
    if (debugFile_) {
        debugInfo_.emplace(*debugFile_);
        symbols_.add(*debugFile_);
    }
    if (file_) symbols_.add(*file_);

    if (!found()) {
        if (!isVdso(module.path)) problem_ = std::move(located.problem);
    } else if (!symbols_.complete() && debugInfo_->empty() && !isSystemLibrary(module.path)) {
        problem_ = module.path + " is stripped and has no debug file, so some frames have no names";
    }
}

std::vector<protocol::Symbol> Binary::framesAt(std::uint64_t offset) {
    const std::string_view symbol = symbols_.find(offset);
    std::vector<protocol::Symbol> frames;
    if (debugInfo_) frames = debugInfo_->framesAt(offset, symbol);
    if (frames.empty()) frames.push_back({.function = demangle(symbol)});
    return frames;
}

}  // namespace tidemark::server

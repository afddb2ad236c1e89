#include "server/source/symbols/binary.hpp"

#include "server/source/symbols/build_ids.hpp"
#include "server/source/symbols/locate.hpp"
#include "server/source/symbols/names.hpp"

namespace tidemark::server {
namespace {

// The kernel's own library has no file.
bool isVdso(std::string_view path) { return path.find("linux-vdso") != std::string_view::npos; }

}  // namespace

bool isSystemLibrary(std::string_view path) {
    return path.starts_with("/lib") || path.starts_with("/usr/lib");
}

Binary::Binary(const protocol::ModuleDef& module, const protocol::Process& process,
               const std::filesystem::path& debugRoot) {
    LocatedBinary located = locateBinary(module, process);
    file_ = std::move(located.file);
    if (!file_ || !file_->hasDebugInfo()) {
        LocatedDebugFile debug = locateDebugFile(module, file_.get(), debugRoot);
        debugFile_ = std::move(debug.file);
        mismatches_ = std::move(debug.mismatches);
    }
    if (debugFile_) symbols_.add(*debugFile_);
    if (file_) symbols_.add(*file_);

    if (!found()) {
        if (!isVdso(module.path)) problem_ = located.problem;
    } else if (!symbols_.complete() && !hasDebugInfo() && !isSystemLibrary(module.path)) {
        problem_ = module.path + " is stripped and has no debug file, so some frames have no names";
    }
    for (const std::string& mismatch : mismatches_)
        problem_ += (problem_.empty() ? "" : "; ") + mismatch;
    if (!found() && tellsOfAnotherBuild(located.problem)) mismatches_.push_back(located.problem);
}

bool Binary::hasDebugInfo() const {
    return found() && (debugFile_ ? debugFile_ : file_)->hasDebugInfo();
}

DebugInfo* Binary::debugInfo() {
    if (!debugInfo_ && found()) debugInfo_.emplace(debugFile_ ? *debugFile_ : *file_);
    return debugInfo_ && debugInfo_->dwarf() != nullptr ? &*debugInfo_ : nullptr;
}

std::vector<protocol::Symbol> Binary::framesAt(std::uint64_t offset) {
    const std::string symbol = symbols_.find(offset);
    std::vector<protocol::Symbol> frames;
    if (DebugInfo* info = debugInfo()) frames = info->framesAt(offset, symbol);
    if (!frames.empty()) return frames;
    if (symbol != lastSymbol_) lastDemangled_ = demangle(lastSymbol_ = symbol);
    return {{.function = lastDemangled_}};
}

}  // namespace tidemark::server

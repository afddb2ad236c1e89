// A program or library on disk, with its debug file.
#pragma once

#include <filesystem>

#include "server/source/symbols/debug_info.hpp"
#include "server/source/symbols/symbol_table.hpp"

namespace tidemark::server {

// These are stripped as a rule, and still name every function that a program calls.
bool isSystemLibrary(std::string_view path);

// All that this machine knows about the code and the variables of one module.
class Binary {
public:
    Binary(const protocol::ModuleDef& module, const protocol::Process& process,
           const std::filesystem::path& debugRoot);

    bool found() const { return file_ || debugFile_; }
    // If so, it must not be asked for frames any more.
    bool hasChanged() const {
        return (file_ && file_->hasChanged()) || (debugFile_ && debugFile_->hasChanged());
    }
    // Why frames will lack names, if that is worth telling the user.
    const std::string& problem() const { return problem_; }
    // The parts of that which name a binary or a debug file of another build.
    const std::vector<std::string>& mismatches() const { return mismatches_; }
    bool hasDebugInfo() const;
    // Innermost first, and at least one. Only function, file, line and `inlined` are set.
    std::vector<protocol::Symbol> framesAt(std::uint64_t offset);

    const ElfFile* file() const { return file_.get(); }  // null if it is missing
    SymbolTable& symbols() { return symbols_; }
    // Null if there is none. The first call opens it, which is slow if it is compressed.
    DebugInfo* debugInfo();

private:
    std::unique_ptr<ElfFile> file_;
    std::unique_ptr<ElfFile> debugFile_;
    SymbolTable symbols_;
    std::optional<DebugInfo> debugInfo_;
    // Frames are asked for in the order of their addresses, and many lie in one function.
    std::string lastSymbol_;
    std::string lastDemangled_;
    std::string problem_;
    std::vector<std::string> mismatches_;
};

}  // namespace tidemark::server

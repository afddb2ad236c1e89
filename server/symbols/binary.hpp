#pragma once

#include <filesystem>

#include "server/symbols/debug_info.hpp"
#include "server/symbols/symbol_table.hpp"

namespace tidemark::server {

// All that this machine knows about the code of one module.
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
    // Innermost first, and at least one. Only function, file, line and `inlined` are set.
    std::vector<protocol::Symbol> framesAt(std::uint64_t offset);

private:
    std::unique_ptr<ElfFile> file_;
    std::unique_ptr<ElfFile> debugFile_;
    SymbolTable symbols_;
    std::optional<DebugInfo> debugInfo_;
    std::string problem_;
};

}  // namespace tidemark::server

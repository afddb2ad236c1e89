// Finds the files that describe a module, and makes sure that they are the ones that ran.
#pragma once

#include <filesystem>

#include "protocol/records.hpp"
#include "server/source/symbols/elf_file.hpp"

namespace tidemark::server {

struct LocatedBinary {
    std::unique_ptr<ElfFile> file;
    std::string problem;  // why there is no file
};

LocatedBinary locateBinary(const protocol::ModuleDef& module, const protocol::Process& process);

struct LocatedDebugFile {
    std::unique_ptr<ElfFile> file;  // null if there is none
    // If so, the files that were meant for the module but are of another build: a sentence for
    // each.
    std::vector<std::string> mismatches;
};

// By build id, then by the debug link of `binary`, which may be null.
LocatedDebugFile locateDebugFile(const protocol::ModuleDef& module, const ElfFile* binary,
                                 const std::filesystem::path& debugRoot);

}  // namespace tidemark::server

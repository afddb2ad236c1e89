// Opens the file behind a mapping of another process.
#pragma once

#include "server/host/scan/address_span.hpp"
#include "server/source/symbols/elf_file.hpp"

namespace tidemark::server {

struct FileOfArea {
    AddressSpan span;  // of the mapping
    std::string path;  // as in /proc/PID/maps; empty if no file is mapped there
};

FileOfArea fileMappedAt(std::uint32_t pid, std::uint64_t address);

// The process may have another root folder, and the file may have been deleted. Null if it cannot
// be opened.
std::unique_ptr<ElfFile> openMappedFile(std::uint32_t pid, const FileOfArea& mapped);

}  // namespace tidemark::server

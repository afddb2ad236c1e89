#pragma once

#include <libelf.h>

#include <cstdint>
#include <memory>
#include <string>

namespace tidemark::server {

class ElfFile {
public:
    // Null unless `path` is a regular ELF file that can be read. Never waits on a pipe or device.
    static std::unique_ptr<ElfFile> open(const std::string& path);

    explicit ElfFile(int descriptor);
    ElfFile(const ElfFile&) = delete;
    ElfFile& operator=(const ElfFile&) = delete;
    ~ElfFile();

    Elf* elf() const { return elf_; }
    std::string buildId() const;  // hexadecimal; empty if it has none
    std::int64_t modifiedUnixNs() const;
    std::uint32_t crc32() const;  // of the whole file, as in a debug link

private:
    int descriptor_;
    Elf* elf_;
};

}  // namespace tidemark::server

// Opens an ELF file, and tells its build id.
#pragma once

#include <libelf.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace tidemark::server {

// Null if the file has no bytes for it.
Elf_Scn* sectionNamed(Elf* elf, std::string_view name);
// The DWARF section ".debug_" + `name`, compressed or not. Null if the file has no bytes for it.
Elf_Scn* debugSection(Elf* elf, std::string_view name);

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
    // Tells without unpacking anything.
    bool hasDebugInfo() const;
    // The word that is loaded at `address`, before any relocation.
    std::optional<std::uint64_t> wordAt(std::uint64_t address) const;
    // Copies bytes from the file, and returns how many it had. Unlike the mapping that libelf
    // reads, this adds nothing to the resident memory.
    std::size_t read(std::uint64_t offset, void* to, std::size_t bytes) const;
    std::int64_t modifiedUnixNs() const { return opened_.second; }
    std::uint32_t crc32() const;  // of the whole file, as in a debug link
    // It is mapped, so to read on after `strip` or `cp` has rewritten it could raise SIGBUS.
    bool hasChanged() const { return version() != opened_; }

private:
    using Version = std::pair<std::int64_t, std::int64_t>;  // its size, and when it was modified

    Version version() const;

    int descriptor_;
    Version opened_ = version();
    Elf* elf_;
};

}  // namespace tidemark::server

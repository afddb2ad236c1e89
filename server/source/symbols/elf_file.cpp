#include "server/source/symbols/elf_file.hpp"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <gelf.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <cstring>

namespace tidemark::server {

Elf_Scn* sectionNamed(Elf* elf, std::string_view name) {
    std::size_t names = 0;
    if (elf_getshdrstrndx(elf, &names) != 0) return nullptr;
    for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
        GElf_Shdr header;
        if (gelf_getshdr(section, &header) == nullptr) continue;
        if (header.sh_type == SHT_NOBITS || header.sh_size == 0) continue;
        const char* found = elf_strptr(elf, names, header.sh_name);
        if (found != nullptr && found == name) return section;
    }
    return nullptr;
}

Elf_Scn* debugSection(Elf* elf, std::string_view name) {
    Elf_Scn* const plain = sectionNamed(elf, fmt::format(".debug_{}", name));
    return plain != nullptr ? plain : sectionNamed(elf, fmt::format(".zdebug_{}", name));
}

std::unique_ptr<ElfFile> ElfFile::open(const std::string& path) {
    [[maybe_unused]] static const unsigned version = elf_version(EV_CURRENT);
    // Merely opening a device can have effects, so look first.
    struct stat status {};
    if (::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return nullptr;
    const int descriptor = ::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (descriptor < 0) return nullptr;
    auto file = std::make_unique<ElfFile>(descriptor);
    return elf_kind(file->elf_) == ELF_K_ELF ? std::move(file) : nullptr;
}

ElfFile::ElfFile(int descriptor)
    : descriptor_(descriptor), elf_(elf_begin(descriptor, ELF_C_READ_MMAP, nullptr)) {}

ElfFile::~ElfFile() {
    elf_end(elf_);
    ::close(descriptor_);
}

std::string ElfFile::buildId() const {
    const void* id = nullptr;
    const ssize_t size = dwelf_elf_gnu_build_id(elf_, &id);
    if (size <= 0) return {};
    const auto* bytes = static_cast<const std::uint8_t*>(id);
    return fmt::format("{:02x}", fmt::join(bytes, bytes + size, ""));
}

bool ElfFile::hasDebugInfo() const { return debugSection(elf_, "info") != nullptr; }

std::optional<std::uint64_t> ElfFile::wordAt(std::uint64_t address) const {
    std::size_t size = 0;
    const char* bytes = elf_rawfile(elf_, &size);
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf_, i, &segment) != nullptr; ++i) {
        if (segment.p_type != PT_LOAD || address - segment.p_vaddr >= segment.p_filesz) continue;
        const std::uint64_t offset = address - segment.p_vaddr + segment.p_offset;
        std::uint64_t word = 0;
        if (offset > size || size - offset < sizeof word) break;
        std::memcpy(&word, bytes + offset, sizeof word);
        return word;
    }
    return std::nullopt;
}

std::size_t ElfFile::read(std::uint64_t offset, void* to, std::size_t bytes) const {
    return std::max<ssize_t>(::pread(descriptor_, to, bytes, static_cast<off_t>(offset)), 0);
}

ElfFile::Version ElfFile::version() const {
    struct stat status {};
    ::fstat(descriptor_, &status);
    return {status.st_size, status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec};
}

std::uint32_t ElfFile::crc32() const {
    std::size_t size = 0;
    const char* bytes = elf_rawfile(elf_, &size);
    return crc32_z(0, reinterpret_cast<const Bytef*>(bytes), size);
}

}  // namespace tidemark::server

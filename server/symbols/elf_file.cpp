#include "server/symbols/elf_file.hpp"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

namespace tidemark::server {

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

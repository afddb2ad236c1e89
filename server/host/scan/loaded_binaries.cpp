#include "server/host/scan/loaded_binaries.hpp"

#include <elf.h>
#include <fmt/format.h>
#include <algorithm>
#include <cstring>

namespace tidemark::server {
namespace {

constexpr std::uint64_t kMaxNoteBytes = 4096;
constexpr std::uint32_t kMaxBuildIdBytes = 64;
constexpr std::string_view kDeletedMark = " (deleted)";

std::uint64_t roundedUp(std::uint64_t value, std::uint64_t step) {
    return (value + step - 1) / step * step;
}

std::string buildIdIn(const ProcessMemory& memory, AddressSpan notes, std::uint64_t alignment) {
    for (std::uint64_t at = notes.begin; at + sizeof(Elf64_Nhdr) <= notes.end;) {
        const auto note = memory.read<Elf64_Nhdr>(at);
        const std::uint64_t contents = roundedUp(at + sizeof note + note.n_namesz, alignment);
        if (note.n_type == NT_GNU_BUILD_ID && note.n_descsz <= kMaxBuildIdBytes) {
            protocol::Bytes id(note.n_descsz);
            memory.read(contents, id);
            return fmt::format("{:02x}", fmt::join(id, ""));
        }
        at = roundedUp(contents + note.n_descsz, alignment);
    }
    return "";
}

}  // namespace

std::optional<LoadedBinary> binaryStartingAt(const ProcessMemory& memory, const MemoryArea& area) {
    const auto header = memory.read<Elf64_Ehdr>(area.span.begin);
    if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
        header.e_ident[EI_CLASS] != ELFCLASS64 ||
        header.e_phoff + header.e_phnum * sizeof(Elf64_Phdr) > area.span.bytes())
        return std::nullopt;
    std::vector<Elf64_Phdr> segments(header.e_phnum);
    memory.read(area.span.begin + header.e_phoff, {reinterpret_cast<std::uint8_t*>(segments.data()),
                                                   segments.size() * sizeof(Elf64_Phdr)});
    const auto first = std::ranges::find(segments, PT_LOAD, &Elf64_Phdr::p_type);
    if (first == segments.end()) return std::nullopt;

    LoadedBinary binary{.module = {.path = area.name},
                        .bias = area.span.begin - (first->p_vaddr - first->p_offset),
                        .begin = area.span.begin};
    if (area.name.ends_with(kDeletedMark))
        binary.module.path.resize(area.name.size() - kDeletedMark.size());
    for (const Elf64_Phdr& segment : segments) {
        const std::uint64_t begin = binary.bias + segment.p_vaddr;
        if (segment.p_type == PT_LOAD) {
            // A file that the program has mapped only to read it is not laid out by its segments.
            const MemoryArea* const holding = memory.areaAt(begin);
            if (holding == nullptr || ((segment.p_flags & PF_X) != 0 && !holding->isExecutable))
                return std::nullopt;
            binary.end = std::max(binary.end, begin + segment.p_memsz);
        }
        if (segment.p_type == PT_NOTE && binary.module.buildId.empty())
            binary.module.buildId =
                buildIdIn(memory, {begin, begin + std::min(segment.p_memsz, kMaxNoteBytes)},
                          segment.p_align == 8 ? 8 : 4);
    }
    return binary;
}

std::vector<LoadedBinary> findLoadedBinaries(const ProcessMemory& memory,
                                             const client::ScanFacts& facts) {
    std::vector<LoadedBinary> binaries;
    for (const MemoryArea& area : memory.areas()) {
        if (!area.name.starts_with('/') || area.fileOffset != 0 || !area.isReadable ||
            area.isShared || area.isDevice || area.residentBytes == 0 ||
            (!binaries.empty() && area.span.begin < binaries.back().end))
            continue;
        if (std::optional<LoadedBinary> binary = binaryStartingAt(memory, area))
            binaries.push_back(std::move(*binary));
    }
    for (const client::ScanFacts::TlsBlock& block : facts.tlsBlocks) {
        const LoadedBinary* const owner = binaryAt(binaries, block.binary);
        if (owner == nullptr) continue;
        binaries[owner - binaries.data()].tlsOffset = block.offset;
        binaries[owner - binaries.data()].tlsBytes = block.bytes;
    }
    return binaries;
}

const LoadedBinary* binaryAt(const std::vector<LoadedBinary>& binaries, std::uint64_t address) {
    const auto binary = std::ranges::upper_bound(binaries, address, {}, &LoadedBinary::end);
    return binary != binaries.end() && binary->begin <= address ? &*binary : nullptr;
}

std::string_view fileNameOf(const LoadedBinary& binary) {
    return std::string_view(binary.module.path).substr(binary.module.path.rfind('/') + 1);
}

}  // namespace tidemark::server

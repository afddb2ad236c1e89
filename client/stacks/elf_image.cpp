#include "client/stacks/elf_image.hpp"

#include <dlfcn.h>
#include <sys/auxv.h>

#include <algorithm>

#include "client/stacks/machine.hpp"
#include "client/stacks/peek.hpp"

namespace tidemark::client {
namespace {

constexpr std::uint32_t kElfMagic = 0x464c457f;  // "\177ELF"
constexpr std::uint32_t kGnuOwner = 0x00554e47;  // "GNU"

bool findObject(std::uintptr_t address, dl_find_object& found) {
    return _dl_find_object(reinterpret_cast<void*>(address), &found) == 0;
}

AddressRange mappingOf(const dl_find_object& found) {
    return {reinterpret_cast<std::uintptr_t>(found.dlfo_map_start),
            reinterpret_cast<std::uintptr_t>(found.dlfo_map_end)};
}

std::span<const ElfW(Phdr)> headersOfLibrary(std::uintptr_t begin) {
    if (peek<std::uint32_t>(begin) != kElfMagic) return {};
    const auto& elf = *reinterpret_cast<const ElfW(Ehdr)*>(begin);
    const std::uintptr_t size = elf.e_phoff + elf.e_phnum * sizeof(ElfW(Phdr));
    // Tools that edit binaries can move the headers off the first page, and out of the mapping.
    if (size > kPageSize) return {};
    return {reinterpret_cast<const ElfW(Phdr)*>(begin + elf.e_phoff), elf.e_phnum};
}

std::span<const std::uint8_t> buildIdAmong(AddressRange notes, std::uintptr_t alignment) {
    const auto aligned = [&](std::uintptr_t at) { return (at + alignment - 1) & -alignment; };
    for (std::uintptr_t at = notes.begin; at + sizeof(ElfW(Nhdr)) <= notes.end;) {
        const auto note = peek<ElfW(Nhdr)>(at);
        const std::uintptr_t owner = at + sizeof note;
        const std::uintptr_t content = aligned(owner + note.n_namesz);
        if (content + note.n_descsz > notes.end) break;
        if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof kGnuOwner &&
            peek<std::uint32_t>(owner) == kGnuOwner)
            return {reinterpret_cast<const std::uint8_t*>(content), note.n_descsz};
        at = aligned(content + note.n_descsz);
    }
    return {};
}

std::uint64_t hashBytes(const void* bytes, std::size_t size) {
    const auto begin = reinterpret_cast<std::uintptr_t>(bytes);
    std::uint64_t sum = 0;
    std::size_t at = 0;
    for (; at + sizeof sum <= size; at += sizeof sum)
        sum += hashTerm(peek<std::uint64_t>(begin + at), at + 1);
    std::uint64_t tail = 0;
    for (; at < size; ++at) tail = tail << 8 | peek<std::uint8_t>(begin + at);
    return sum + hashTerm(tail, size + 1);
}

std::uint64_t hashText(const char* text) {
    std::size_t size = 0;
    while (text[size] != '\0') ++size;
    return hashBytes(text, size);
}

}  // namespace

std::optional<ElfImage> ElfImage::at(std::uintptr_t address) {
    dl_find_object found;
    if (!findObject(address, found)) return std::nullopt;
    ElfImage image;
    image.link_ = found.dlfo_link_map;
    image.mapping_ = mappingOf(found);
    image.unwindIndex_ = reinterpret_cast<std::uintptr_t>(found.dlfo_eh_frame);
    if (image.link_ != _r_debug.r_map) {
        image.headers_ = headersOfLibrary(image.mapping_.begin);
        return image;
    }
    // Of an executable with gaps between its segments, the loader reports just the one segment.
    image.headers_ = {reinterpret_cast<const ProgramHeader*>(getauxval(AT_PHDR)),
                      getauxval(AT_PHNUM)};
    for (const ProgramHeader& header : image.headers_) {
        if (header.p_type != PT_LOAD) continue;
        const std::uintptr_t begin = image.link_->l_addr + header.p_vaddr;
        image.mapping_ = {std::min(image.mapping_.begin, pageOf(begin)),
                          std::max(image.mapping_.end, begin + header.p_memsz)};
    }
    return image;
}

AddressRange ElfImage::mappingAt(std::uintptr_t address) {
    dl_find_object found;
    return findObject(address, found) ? mappingOf(found) : AddressRange{};
}

LoadedModule ElfImage::describe() const {
    const auto id = buildId();
    const std::uint64_t identity = id.empty()
                                       ? scramble(hashText(link_->l_name)) +
                                             hashBytes(headers_.data(), headers_.size_bytes()) +
                                             (mapping_.end - mapping_.begin)
                                       : hashBytes(id.data(), id.size());
    return {.begin = mapping_.begin,
            .end = mapping_.end,
            .bias = link_->l_addr,
            .path = link_->l_name,
            .buildId = id,
            .identity = std::max<std::uint64_t>(identity, 1)};
}

// dlopen appends to the loader's list, so whatever precedes the loader's own entry came at
// start-up, and is safe to walk with no lock. Later entries can be freed at any moment.
bool ElfImage::staysLoaded() const {
    if (link_ == _r_debug.r_map) return true;
    dl_find_object loader;
    if (!findObject(_r_debug.r_ldbase, loader)) return false;
    for (const link_map* link = loader.dlfo_link_map; link != nullptr; link = link->l_prev)
        if (link == link_) return true;
    return false;
}

AddressRange ElfImage::segmentAt(std::uintptr_t address) const {
    // With no headers to ask, trust the mapping, as the C++ runtime does.
    if (headers_.empty()) return mapping_.contains(address) ? mapping_ : AddressRange{};
    for (const ProgramHeader& header : headers_) {
        if (header.p_type != PT_LOAD || (header.p_flags & PF_R) == 0) continue;
        const std::uintptr_t begin = link_->l_addr + header.p_vaddr;
        const AddressRange segment{begin, begin + header.p_filesz};
        if (segment.contains(address)) return segment;
    }
    return {};
}

std::span<const std::uint8_t> ElfImage::buildId() const {
    for (const ProgramHeader& header : headers_) {
        if (header.p_type != PT_NOTE) continue;
        const std::uintptr_t begin = link_->l_addr + header.p_vaddr;
        const std::uintptr_t end = std::min(begin + header.p_filesz, segmentAt(begin).end);
        const auto id = buildIdAmong({begin, end}, header.p_align == 8 ? 8 : 4);
        if (!id.empty()) return id;
    }
    return {};
}

std::optional<LoadedModule> findModule(std::uintptr_t address) {
    const auto image = ElfImage::at(address);
    if (!image) return std::nullopt;
    return image->describe();
}

}  // namespace tidemark::client

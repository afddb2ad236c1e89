#include "server/host/hooks/binary_contents.hpp"

#include <gelf.h>
#include <cstring>

namespace tidemark::server {
namespace {

// Empty unless all of it is in the file.
std::string_view partOfFile(const ElfFile& file, std::uint64_t offset, std::uint64_t bytes) {
    std::size_t size = 0;
    const char* const whole = elf_rawfile(file.elf(), &size);
    if (whole == nullptr || offset > size || bytes > size - offset) return {};
    return {whole + offset, bytes};
}

template <class Visit>
void forEachSection(const ElfFile& file, Visit visit) {
    for (Elf_Scn* section = nullptr; (section = elf_nextscn(file.elf(), section)) != nullptr;)
        if (GElf_Shdr header; gelf_getshdr(section, &header) != nullptr) visit(header);
}

// `visit` gets each symbol, and a function that gives its name.
template <class Visit>
void forEachSymbol(const ElfFile& file, std::uint32_t table, Visit visit) {
    forEachSection(file, [&](const GElf_Shdr& header) {
        GElf_Shdr linked;
        if (header.sh_type != table ||
            gelf_getshdr(elf_getscn(file.elf(), header.sh_link), &linked) == nullptr)
            return;
        const std::string_view names = partOfFile(file, linked.sh_offset, linked.sh_size);
        std::string_view rest = partOfFile(file, header.sh_offset, header.sh_size);
        for (Elf64_Sym symbol; rest.size() >= sizeof symbol; rest.remove_prefix(sizeof symbol)) {
            std::memcpy(&symbol, rest.data(), sizeof symbol);
            visit(symbol, [&] {
                const std::string_view name =
                    names.substr(std::min<std::size_t>(symbol.st_name, names.size()));
                return name.substr(0, name.find('\0'));
            });
        }
    });
}

}  // namespace

std::vector<DefinedSymbol> definedSymbols(const ElfFile& file, std::uint32_t table) {
    std::vector<DefinedSymbol> symbols;
    forEachSymbol(file, table, [&](const Elf64_Sym& symbol, const auto& nameOfIt) {
        const int type = ELF64_ST_TYPE(symbol.st_info);
        if (symbol.st_shndx != SHN_UNDEF && (type == STT_FUNC || type == STT_OBJECT))
            symbols.push_back({nameOfIt(),
                               {symbol.st_value, symbol.st_value + symbol.st_size},
                               type == STT_FUNC});
    });
    return symbols;
}

std::optional<std::uint64_t> exportedValue(const ElfFile& file, std::string_view name) {
    std::optional<std::uint64_t> value;
    forEachSymbol(file, SHT_DYNSYM, [&](const Elf64_Sym& symbol, const auto& nameOfIt) {
        if (!value && symbol.st_shndx != SHN_UNDEF && nameOfIt() == name) value = symbol.st_value;
    });
    return value;
}

bool importsFunction(const ElfFile& file, std::string_view name) {
    bool imports = false;
    forEachSymbol(file, SHT_DYNSYM, [&](const Elf64_Sym& symbol, const auto& nameOfIt) {
        imports = imports || (symbol.st_shndx == SHN_UNDEF && nameOfIt() == name);
    });
    return imports;
}

bool holdsText(const ElfFile& file, std::string_view text) {
    // A GPU library has hundreds of megabytes of constants. Its static libraries come first or
    // last.
    constexpr std::size_t kSearchedAtEachEnd = std::size_t{32} << 20;
    std::size_t names = 0;
    if (elf_getshdrstrndx(file.elf(), &names) != 0) return false;
    const auto isIn = [&](std::string_view part) {
        return !part.empty() && memmem(part.data(), part.size(), text.data(), text.size());
    };
    bool holds = false;
    forEachSection(file, [&](const GElf_Shdr& header) {
        const char* const name = elf_strptr(file.elf(), names, header.sh_name);
        if (holds || name == nullptr || !std::string_view(name).starts_with(".rodata")) return;
        const std::string_view all = partOfFile(file, header.sh_offset, header.sh_size);
        holds = all.size() <= 2 * kSearchedAtEachEnd
                    ? isIn(all)
                    : isIn(all.substr(0, kSearchedAtEachEnd)) ||
                          isIn(all.substr(all.size() - kSearchedAtEachEnd));
    });
    return holds;
}

std::vector<CodeSegment> codeSegments(const ElfFile& file) {
    std::vector<CodeSegment> segments;
    GElf_Phdr header;
    for (int index = 0; gelf_getphdr(file.elf(), index, &header) != nullptr; ++index) {
        if (header.p_type != PT_LOAD || (header.p_flags & PF_X) == 0) continue;
        const std::string_view bytes = partOfFile(file, header.p_offset, header.p_filesz);
        segments.push_back(
            {header.p_vaddr, {reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size()}});
    }
    return segments;
}

}  // namespace tidemark::server

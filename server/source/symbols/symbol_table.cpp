#include "server/source/symbols/symbol_table.hpp"

#include <gelf.h>
#include <array>
#include <cstring>
#include <span>

namespace tidemark::server {
namespace {

// Calls `visit` with each symbol that the section defines, and the offset of its name in the file.
template <class Symbol, class Visit>
void forEachSymbolIn(const ElfFile& file, const GElf_Shdr& table, const Visit& visit) {
    constexpr std::size_t kSymbolsPerRead = 2048;
    GElf_Ehdr header;
    GElf_Shdr names;
    if (gelf_getehdr(file.elf(), &header) == nullptr ||
        gelf_getshdr(elf_getscn(file.elf(), table.sh_link), &names) == nullptr ||
        names.sh_type != SHT_STRTAB || ((table.sh_flags | names.sh_flags) & SHF_COMPRESSED) != 0)
        return;
    std::vector<Symbol> symbols(kSymbolsPerRead);
    for (std::uint64_t done = 0; done < table.sh_size;) {
        const std::size_t wanted = std::min(table.sh_size - done, symbols.size() * sizeof(Symbol));
        const std::size_t count =
            file.read(table.sh_offset + done, symbols.data(), wanted) / sizeof(Symbol);
        Elf_Data data{.d_buf = symbols.data(),
                      .d_type = ELF_T_SYM,
                      .d_version = EV_CURRENT,
                      .d_size = count * sizeof(Symbol)};
        if (count == 0 ||
            gelf_xlatetom(file.elf(), &data, &data, header.e_ident[EI_DATA]) == nullptr)
            return;
        for (const Symbol& symbol : std::span(symbols).first(count))
            if (symbol.st_shndx != SHN_UNDEF && symbol.st_name < names.sh_size)
                visit(symbol, names.sh_offset + symbol.st_name);
        done += count * sizeof(Symbol);
    }
}

std::vector<GElf_Shdr> symbolSectionsOf(const ElfFile& file) {
    std::vector<GElf_Shdr> sections;
    for (Elf_Scn* section = nullptr; (section = elf_nextscn(file.elf(), section)) != nullptr;) {
        GElf_Shdr header;
        if (gelf_getshdr(section, &header) == nullptr) continue;
        if (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM)
            sections.push_back(header);
    }
    return sections;
}

// As forEachSymbolIn(), for all of the file's tables.
template <class Visit>
void forEachSymbol(const ElfFile& file, const Visit& visit) {
    for (const GElf_Shdr& section : symbolSectionsOf(file)) {
        if (gelf_getclass(file.elf()) == ELFCLASS64)
            forEachSymbolIn<Elf64_Sym>(file, section, visit);
        else
            forEachSymbolIn<Elf32_Sym>(file, section, visit);
    }
}

// The start of the table that Go 1.18 and later keep for stack traces, even when stripped.
struct GoTableHead {
    std::uint32_t magic;
    std::uint32_t sizes;
    std::uint64_t functionCount;
    std::uint64_t fileCount;
    std::uint64_t textStart;
    std::uint64_t namesOffset;
    std::array<std::uint64_t, 3> otherOffsets;
    std::uint64_t functionsOffset;
};

struct GoTable {
    std::string_view bytes;
    std::uint64_t offset = 0;  // in the file
};

// Empty if the file has none.
GoTable goTableOf(const ElfFile& file) {
    std::size_t names = 0;
    elf_getshdrstrndx(file.elf(), &names);
    for (Elf_Scn* section = nullptr; (section = elf_nextscn(file.elf(), section)) != nullptr;) {
        GElf_Shdr header;
        if (gelf_getshdr(section, &header) == nullptr) continue;
        const char* name = elf_strptr(file.elf(), names, header.sh_name);
        if (name == nullptr || !std::string_view(name).ends_with(".gopclntab")) continue;
        if (const Elf_Data* data = elf_getdata(section, nullptr); data && data->d_buf)
            return {{static_cast<const char*>(data->d_buf), data->d_size}, header.sh_offset};
    }
    return {};
}

}  // namespace

void SymbolTable::addGoFunctions(std::size_t file) {
    const GoTable found = goTableOf(*files_[file]);
    const std::string_view table = found.bytes;
    const auto read = [&](std::uint64_t at, auto& value) {
        if (at > table.size() || table.size() - at < sizeof value) return false;
        std::memcpy(&value, table.data() + at, sizeof value);
        return true;
    };
    GoTableHead head{};
    if (!read(0, head) || (head.magic | 1U) != 0xFFFFFFF1) return;
    for (std::uint64_t index = 0; index < head.functionCount; ++index) {
        std::array<std::uint32_t, 3> row{};  // its start, its record, and the next one's start
        std::uint32_t name = 0;
        if (!read(head.functionsOffset + index * 8, row) ||
            !read(head.functionsOffset + row[1] + 4, name) ||
            table.find('\0', head.namesOffset + name) == std::string_view::npos)
            return;
        functions_->add(head.textStart + row[0], head.textStart + row[2],
                        {found.offset + head.namesOffset + name, file});
    }
}

void SymbolTable::add(const ElfFile& file) {
    files_.push_back(&file);
    for (const GElf_Shdr& section : symbolSectionsOf(file))
        complete_ |= section.sh_type == SHT_SYMTAB;
}

void SymbolTable::indexFunctions() {
    functions_.emplace();
    for (std::size_t file = 0; file < files_.size(); ++file) {
        // Local symbols come first, so a function's public name wins over its internal aliases.
        forEachSymbol(*files_[file], [&](const auto& symbol, std::uint64_t name) {
            if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC) return;
            functions_->add(symbol.st_value, symbol.st_value + symbol.st_size, {name, file});
        });
        if (!complete_) addGoFunctions(file);
    }
    functions_->sort();
}

void SymbolTable::indexData() {
    data_.emplace();
    for (std::size_t file = 0; file < files_.size(); ++file)
        forEachSymbol(*files_[file], [&](const auto& symbol, std::uint64_t name) {
            const int type = GELF_ST_TYPE(symbol.st_info);
            if (type != STT_OBJECT && type != STT_TLS) return;
            const auto address = symbol.st_value + (type == STT_TLS ? kThreadLocalBase : 0);
            data_->add(address, address + symbol.st_size, {name, file});
        });
    data_->sort();
}

// Empty if the file ends before the name does.
std::string SymbolTable::nameAt(NamePlace place) const {
    constexpr std::size_t kUsualBytes = 512;
    constexpr std::size_t kMostBytes = std::size_t{2} << 20;
    for (std::size_t bytes = kUsualBytes; bytes <= kMostBytes; bytes *= 8) {
        std::string name(bytes, '\0');
        name.resize(files_[place.file]->read(place.offset, name.data(), bytes));
        if (const std::size_t end = name.find('\0'); end != std::string::npos)
            return name.substr(0, end);
    }
    return "";
}

std::string SymbolTable::find(std::uint64_t address) {
    if (!functions_) indexFunctions();
    const NamePlace* const name = functions_->find(address);
    return name != nullptr ? nameAt(*name) : "";
}

const DataSymbol* SymbolTable::findData(std::uint64_t address) {
    if (!data_) indexData();
    const auto aliases = data_->nearest(address);
    if (aliases.empty()) return nullptr;
    const auto [known, isNew] = variables_.try_emplace(aliases.front().begin);
    KnownVariable& variable = known->second;
    // Of several names for one variable, `environ` wins over `__environ`, and then the last one.
    for (auto alias = aliases.rbegin(); isNew && alias != aliases.rend(); ++alias) {
        std::string name = nameAt(alias->value);
        const bool isReserved = name.starts_with('_');
        if (!isReserved || alias == aliases.rbegin())
            variable = {{std::move(name), alias->begin}, alias->end};
        if (!isReserved) break;
    }
    return address < variable.end ? &variable.symbol : nullptr;
}

}  // namespace tidemark::server

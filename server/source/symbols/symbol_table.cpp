#include "server/source/symbols/symbol_table.hpp"

#include <gelf.h>
#include <array>
#include <cstring>

namespace tidemark::server {
namespace {

// Calls `visit` with each symbol that the file defines, and its name. Returns whether the file has
// a full table.
template <class Visit>
bool forEachSymbol(const ElfFile& file, const Visit& visit) {
    bool complete = false;
    for (Elf_Scn* section = nullptr; (section = elf_nextscn(file.elf(), section)) != nullptr;) {
        GElf_Shdr header;
        if (gelf_getshdr(section, &header) == nullptr) continue;
        if (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM) continue;
        complete |= header.sh_type == SHT_SYMTAB;

        Elf_Data* data = elf_getdata(section, nullptr);
        GElf_Sym symbol;
        for (int i = 0; gelf_getsym(data, i, &symbol) != nullptr; ++i) {
            if (symbol.st_shndx == SHN_UNDEF) continue;
            if (const char* name = elf_strptr(file.elf(), header.sh_link, symbol.st_name)) {
                visit(symbol, name);
            }
        }
    }
    return complete;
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

// Empty if the file has none.
std::string_view goTableOf(const ElfFile& file) {
    std::size_t names = 0;
    elf_getshdrstrndx(file.elf(), &names);
    for (Elf_Scn* section = nullptr; (section = elf_nextscn(file.elf(), section)) != nullptr;) {
        GElf_Shdr header;
        if (gelf_getshdr(section, &header) == nullptr) continue;
        const char* name = elf_strptr(file.elf(), names, header.sh_name);
        if (name == nullptr || !std::string_view(name).ends_with(".gopclntab")) continue;
        if (const Elf_Data* data = elf_getdata(section, nullptr); data && data->d_buf)
            return {static_cast<const char*>(data->d_buf), data->d_size};
    }
    return {};
}

void addGoFunctions(std::string_view table, AddressMap<const char*>& functions) {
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
        functions.add(head.textStart + row[0], head.textStart + row[2],
                      table.data() + head.namesOffset + name);
    }
}

AddressMap<DataSymbol> indexData(const std::vector<const ElfFile*>& files) {
    AddressMap<DataSymbol> data;
    // Of several names for one variable, `environ` wins over `__environ`.
    for (const bool wantsReserved : {true, false}) {
        for (const ElfFile* file : files) {
            forEachSymbol(*file, [&](const GElf_Sym& symbol, const char* name) {
                const int type = GELF_ST_TYPE(symbol.st_info);
                if (type != STT_OBJECT && type != STT_TLS) return;
                if ((name[0] == '_') != wantsReserved) return;
                const auto address = symbol.st_value + (type == STT_TLS ? kThreadLocalBase : 0);
                data.add(address, address + symbol.st_size, {name, address});
            });
        }
    }
    data.sort();
    return data;
}

}  // namespace

void SymbolTable::add(const ElfFile& file) {
    files_.push_back(&file);
    // Local symbols come first, so a function's public name wins over its internal aliases.
    complete_ |= forEachSymbol(file, [&](const GElf_Sym& symbol, const char* name) {
        if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC) return;
        functions_.add(symbol.st_value, symbol.st_value + symbol.st_size, name);
    });
    if (!complete_) addGoFunctions(goTableOf(file), functions_);
    functions_.sort();
}

std::string_view SymbolTable::find(std::uint64_t address) const {
    const char* const* name = functions_.find(address);
    return name != nullptr ? *name : "";
}

const DataSymbol* SymbolTable::findData(std::uint64_t address) {
    if (!data_) data_ = indexData(files_);
    return data_->find(address);
}

}  // namespace tidemark::server

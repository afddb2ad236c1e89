#include "server/symbols/symbol_table.hpp"

#include <gelf.h>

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

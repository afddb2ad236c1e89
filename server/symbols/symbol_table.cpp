#include "server/symbols/symbol_table.hpp"

#include <gelf.h>

namespace tidemark::server {

void SymbolTable::add(const ElfFile& file) {
    for (Elf_Scn* section = nullptr; (section = elf_nextscn(file.elf(), section)) != nullptr;) {
        GElf_Shdr header;
        if (gelf_getshdr(section, &header) == nullptr) continue;
        if (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM) continue;
        complete_ |= header.sh_type == SHT_SYMTAB;

        // Local symbols come first, so a function's public name wins over its internal aliases.
        Elf_Data* data = elf_getdata(section, nullptr);
        GElf_Sym symbol;
        for (int i = 0; gelf_getsym(data, i, &symbol) != nullptr; ++i) {
            if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF) continue;
            if (const char* name = elf_strptr(file.elf(), header.sh_link, symbol.st_name)) {
                functions_.add(symbol.st_value, symbol.st_value + symbol.st_size, name);
            }
        }
    }
    functions_.sort();
}

std::string_view SymbolTable::find(std::uint64_t address) const {
    const char* const* name = functions_.find(address);
    return name != nullptr ? *name : "";
}

}  // namespace tidemark::server

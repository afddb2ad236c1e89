#pragma once

#include <string_view>

#include "server/symbols/address_map.hpp"
#include "server/symbols/elf_file.hpp"

namespace tidemark::server {

// The functions in ELF symbol tables.
class SymbolTable {
public:
    // `file` outlives the table.
    void add(const ElfFile& file);

    // False if it knows only the functions that a stripped binary exports.
    bool complete() const { return complete_; }
    // Still mangled. Empty if no function covers `address`: the nearest one would be a wrong name.
    std::string_view find(std::uint64_t address) const;

private:
    AddressMap<const char*> functions_;
    bool complete_ = false;
};

}  // namespace tidemark::server

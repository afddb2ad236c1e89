#pragma once

#include <optional>
#include <string_view>

#include "server/source/symbols/address_map.hpp"
#include "server/source/symbols/elf_file.hpp"

namespace tidemark::server {

// A thread-local variable has no address in its file. It goes by this plus its offset in a
// thread's block of such variables.
inline constexpr std::uint64_t kThreadLocalBase = std::uint64_t{1} << 62;

struct DataSymbol {
    const char* name;  // still mangled
    std::uint64_t address;
};

// The functions and variables in ELF symbol tables.
class SymbolTable {
public:
    // `file` outlives the table.
    void add(const ElfFile& file);

    // False if it knows only what a stripped binary exports.
    bool complete() const { return complete_; }
    // Still mangled. Empty if no function covers `address`: the nearest one would be a wrong name.
    std::string_view find(std::uint64_t address) const;
    // The variable or vtable that covers `address`, or null.
    const DataSymbol* findData(std::uint64_t address);

private:
    std::vector<const ElfFile*> files_;
    AddressMap<const char*> functions_;
    std::optional<AddressMap<DataSymbol>> data_;  // read when it is first needed
    bool complete_ = false;
};

}  // namespace tidemark::server

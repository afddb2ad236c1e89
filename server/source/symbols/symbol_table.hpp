// Finds the functions and variables in ELF symbol tables. A large library has tens of megabytes of
// names, of which few are wanted, so each is read from the file only when it is asked for.
#pragma once

#include <optional>
#include <string>
#include <unordered_map>

#include "server/source/symbols/address_map.hpp"
#include "server/source/symbols/elf_file.hpp"

namespace tidemark::server {

// A thread-local variable has no address in its file. It goes by this plus its offset in a
// thread's block of such variables.
inline constexpr std::uint64_t kThreadLocalBase = std::uint64_t{1} << 62;

struct DataSymbol {
    std::string name;  // still mangled
    std::uint64_t address;
};

class SymbolTable {
public:
    // `file` outlives the table. All files are added before the first search.
    void add(const ElfFile& file);

    // False if it knows only what a stripped binary exports.
    bool complete() const { return complete_; }
    // Still mangled. Empty if no function covers `address`: the nearest one would be a wrong name.
    std::string find(std::uint64_t address);
    // The variable or vtable that covers `address`, or null.
    const DataSymbol* findData(std::uint64_t address);

private:
    struct NamePlace {
        std::uint64_t offset : 56;
        std::uint64_t file : 8;  // an index into `files_`
    };
    struct KnownVariable {
        DataSymbol symbol;
        std::uint64_t end;
    };

    std::string nameAt(NamePlace place) const;
    void addGoFunctions(std::size_t file);
    void indexFunctions();
    void indexData();

    std::vector<const ElfFile*> files_;
    // Each of these two is read when it is first needed.
    std::optional<AddressRanges<NamePlace>> functions_;
    std::optional<AddressRanges<NamePlace>> data_;
    std::unordered_map<std::uint64_t, KnownVariable> variables_;  // those asked for, by address
    bool complete_ = false;
};

}  // namespace tidemark::server

// Reads functions, files and lines from a binary's DWARF.
#pragma once

#include <elfutils/libdw.h>

#include <optional>
#include <string_view>
#include <unordered_map>

#include "protocol/records.hpp"
#include "server/source/symbols/address_map.hpp"
#include "server/source/symbols/elf_file.hpp"
#include "server/source/symbols/line_tables.hpp"

namespace tidemark::server {

// A binary's DWARF. libdw's own look-ups need .debug_aranges, which clang leaves out, and walk a
// whole unit for each address; this indexes a unit once, when an address first falls in it.
class DebugInfo {
public:
    // `file` outlives it.
    explicit DebugInfo(const ElfFile& file);

    Dwarf* dwarf() const { return dwarf_.get(); }  // null if it cannot be read
    // The function whose code covers `address`, or null. It is never an inlined call.
    const Dwarf_Die* functionAt(std::uint64_t address);
    // Innermost first; none if the address is not described. `elfSymbol` is what covers it.
    std::vector<protocol::Symbol> framesAt(std::uint64_t address, std::string_view elfSymbol);

private:
    struct Unit {
        Dwarf_Die root;
        std::optional<AddressRanges<Dwarf_Die>> functions;
    };

    const std::string& nameOf(Dwarf_Die function);

    std::unique_ptr<Dwarf, int (*)(Dwarf*)> dwarf_;
    LineTables lines_;
    std::vector<Unit> units_;
    AddressRanges<std::size_t> unitsByAddress_;
    std::unordered_map<const void*, std::string> names_;
};

}  // namespace tidemark::server

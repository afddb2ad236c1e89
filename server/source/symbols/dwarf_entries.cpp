#include "server/source/symbols/dwarf_entries.hpp"

#include <dwarf.h>

namespace tidemark::server {

std::vector<Dwarf_Die> childrenOf(Dwarf_Die scope) {
    std::vector<Dwarf_Die> children;
    walkEntries(scope, [&](Dwarf_Die& child) {
        children.push_back(child);
        return false;
    });
    return children;
}

Dwarf_Die contentsOf(Dwarf_Die unit) {
    std::uint8_t type = 0;
    Dwarf_Die split{};
    dwarf_cu_info(unit.cu, nullptr, &type, nullptr, &split, nullptr, nullptr, nullptr);
    return type == DW_UT_skeleton && split.cu != nullptr ? split : unit;
}

std::string_view entryName(Dwarf_Die entry) {
    const char* name = dwarf_diename(&entry);
    return name != nullptr ? name : "";
}

std::optional<Dwarf_Word> numberIn(Dwarf_Die entry, unsigned attribute) {
    Dwarf_Attribute found;
    Dwarf_Word value = 0;
    if (dwarf_formudata(dwarf_attr(&entry, attribute, &found), &value) != 0) return std::nullopt;
    return value;
}

std::optional<Dwarf_Die> linkIn(Dwarf_Die entry, unsigned attribute) {
    Dwarf_Attribute found;
    Dwarf_Die target;
    if (!dwarf_formref_die(dwarf_attr(&entry, attribute, &found), &target)) return std::nullopt;
    return target;
}

Dwarf_Die declarationOf(Dwarf_Die entry) {
    for (const unsigned link : {DW_AT_abstract_origin, DW_AT_specification}) {
        entry = linkIn(entry, link).value_or(entry);
    }
    return entry;
}

}  // namespace tidemark::server

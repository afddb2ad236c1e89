// Finds the namespaces, classes and functions around a DWARF entry, which has no link to them.
#pragma once

#include <string>
#include <unordered_map>

#include "server/source/symbols/dwarf_entries.hpp"

namespace tidemark::server {

// The outermost first: {"ns", "Registry", "Impl"}.
using ScopedName = std::vector<std::string>;

inline constexpr std::string_view kAnonymousNamespace = "(anonymous namespace)";

class Scopes {
public:
    // The last part is the entry's own name, which is empty if it has none.
    const ScopedName& nameOf(Dwarf_Die entry);
    // Such as "load::cache".
    std::string plainNameOf(Dwarf_Die entry);

private:
    // The entries around `entry`, the outermost first and without the unit.
    std::vector<Dwarf_Die> around(Dwarf_Die entry);

    std::unordered_map<const void*, std::vector<Dwarf_Die>> children_;
    std::unordered_map<const void*, ScopedName> names_;
};

}  // namespace tidemark::server

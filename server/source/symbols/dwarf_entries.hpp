// Reads the tree of DWARF entries. However damaged it is, each of these ends in linear time.
#pragma once

#include <elfutils/libdw.h>

#include <optional>
#include <string_view>
#include <vector>

namespace tidemark::server {

// Calls `visit` for each child of `scope`, and goes into those for which it returns true.
template <class Visit>
void walkEntries(Dwarf_Die scope, const Visit& visit) {
    constexpr std::size_t kMaxNesting = 200;
    std::vector<Dwarf_Die> parents;
    const void* last = scope.addr;
    Dwarf_Die entry;
    bool found = dwarf_child(&scope, &entry) == 0;
    while (found || !parents.empty()) {
        if (found) {
            if (entry.addr <= last) return;
            last = entry.addr;
            Dwarf_Die child;
            if (visit(entry) && parents.size() < kMaxNesting && dwarf_child(&entry, &child) == 0) {
                parents.push_back(entry);
                entry = child;
                continue;
            }
        } else {
            entry = parents.back();
            parents.pop_back();
        }
        found = dwarf_siblingof(&entry, &entry) == 0;
    }
}

std::vector<Dwarf_Die> childrenOf(Dwarf_Die scope);

// The root of what a unit describes, which -gsplit-dwarf puts in another file.
Dwarf_Die contentsOf(Dwarf_Die unit);

// Empty if it has none.
std::string_view entryName(Dwarf_Die entry);

std::optional<Dwarf_Word> numberIn(Dwarf_Die entry, unsigned attribute);

// The entry that an attribute of this very entry refers to.
std::optional<Dwarf_Die> linkIn(Dwarf_Die entry, unsigned attribute);

// Follows an inlined copy or a definition back to where the source declares it.
Dwarf_Die declarationOf(Dwarf_Die entry);

}  // namespace tidemark::server

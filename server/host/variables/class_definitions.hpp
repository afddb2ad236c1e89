// Finds the definition of a class or a struct by its name, in the DWARF of one binary. A unit often
// has only a declaration, as of an opaque `struct connection *`.
#pragma once

#include "server/host/variables/scopes.hpp"

namespace tidemark::server {

// That of the entry's unit, such as DW_LANG_Rust, or -1 if it names none.
int languageOf(Dwarf_Die entry);

// A class, a struct or a union.
bool isClassEntry(Dwarf_Die entry);

bool isOnlyDeclared(Dwarf_Die type);

// What tells apart two classes that share a name, as they may in C: the size and the line.
std::pair<Dwarf_Word, Dwarf_Word> fingerprintOf(Dwarf_Die type);

class ClassDefinitions {
public:
    // Both outlive it.
    ClassDefinitions(Dwarf* dwarf, Scopes& scopes);

    // One definition for each fingerprint. The standard library's are left out.
    std::vector<Dwarf_Die> find(const ScopedName& name);

private:
    void indexNextUnit();
    void addIfNamed(const ScopedName& name, std::size_t part, Dwarf_Die outer,
                    std::vector<Dwarf_Die>& found);

    Scopes& scopes_;
    std::vector<Dwarf_Die> units_;
    std::size_t indexedUnits_ = 0;
    // The classes that are in no other class or function, by their own names.
    std::unordered_map<std::string_view, std::vector<Dwarf_Die>> outerClasses_;
};

}  // namespace tidemark::server

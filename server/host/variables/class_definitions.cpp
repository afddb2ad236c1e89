#include "server/host/variables/class_definitions.hpp"

#include <dwarf.h>

#include <algorithm>

namespace tidemark::server {
namespace {

// In C, and in an anonymous namespace, two files may each have a class of the same name.
bool isOnlyOneNamed(const ScopedName& name, Dwarf_Die definition) {
    const int language = languageOf(definition);
    return (language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_11 ||
            language == DW_LANG_C_plus_plus_14) &&
           std::ranges::find(name, kAnonymousNamespace) == name.end();
}

}  // namespace

int languageOf(Dwarf_Die entry) {
    Dwarf_Die unit;
    return dwarf_diecu(&entry, &unit, nullptr, nullptr) != nullptr ? dwarf_srclang(&unit) : -1;
}

bool isClassEntry(Dwarf_Die entry) {
    const int tag = dwarf_tag(&entry);
    return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

bool isOnlyDeclared(Dwarf_Die type) { return dwarf_hasattr(&type, DW_AT_declaration) != 0; }

std::pair<Dwarf_Word, Dwarf_Word> fingerprintOf(Dwarf_Die type) {
    return {numberIn(type, DW_AT_byte_size).value_or(0),
            numberIn(type, DW_AT_decl_line).value_or(0)};
}

ClassDefinitions::ClassDefinitions(Dwarf* dwarf, Scopes& scopes) : scopes_(scopes) {
    // dwz moves the types that several binaries share to a file of their own.
    for (Dwarf* file : {dwarf, dwarf_getalt(dwarf)}) {
        Dwarf_CU* unit = nullptr;
        Dwarf_Die root;
        while (dwarf_get_units(file, unit, &unit, nullptr, nullptr, &root, nullptr) == 0) {
            if (root.cu != nullptr) units_.push_back(root);
        }
    }
}

std::vector<Dwarf_Die> ClassDefinitions::find(const ScopedName& name) {
    std::vector<Dwarf_Die> found;
    std::vector<std::size_t> tried(name.size());
    while (true) {
        for (std::size_t part = 0; part < name.size(); ++part) {
            const auto outers = outerClasses_.find(name[part]);
            if (outers == outerClasses_.end()) continue;
            while (tried[part] < outers->second.size()) {
                addIfNamed(name, part, outers->second[tried[part]++], found);
                if (found.size() == 1 && isOnlyOneNamed(name, found.front())) return found;
            }
        }
        if (indexedUnits_ == units_.size()) return found;
        indexNextUnit();
    }
}

void ClassDefinitions::indexNextUnit() {
    walkEntries(contentsOf(units_[indexedUnits_++]), [&](Dwarf_Die& entry) {
        if (dwarf_tag(&entry) == DW_TAG_namespace) return entryName(entry) != "std";
        if (isClassEntry(entry) && dwarf_haschildren(&entry) == 1) {
            outerClasses_[entryName(entry)].push_back(entry);
        }
        return false;
    });
}

// `outer` has the name `name[part]`, and the rest of the name leads to a class inside it.
void ClassDefinitions::addIfNamed(const ScopedName& name, std::size_t part, Dwarf_Die outer,
                                  std::vector<Dwarf_Die>& found) {
    Dwarf_Die type = outer;
    while (++part < name.size()) {
        const std::vector<Dwarf_Die> children = childrenOf(type);
        const auto inner = std::ranges::find_if(children, [&](const Dwarf_Die& child) {
            return isClassEntry(child) && entryName(child) == name[part];
        });
        if (inner == children.end()) return;
        type = *inner;
    }
    if (isOnlyDeclared(type)) return;
    if (std::ranges::find(found, fingerprintOf(type), fingerprintOf) != found.end()) return;
    if (scopes_.nameOf(type) == name) found.push_back(type);
}

}  // namespace tidemark::server

#include "server/source/symbols/names.hpp"

#include <cxxabi.h>
#include <dwarf.h>

#include <cstdlib>
#include <memory>

#include "server/source/symbols/dwarf_entries.hpp"

namespace tidemark::server {
namespace {

// Moves `scope` to its child that is `inner` or holds it.
bool descendTowards(Dwarf_Die& scope, const Dwarf_Die& inner) {
    if (dwarf_child(&scope, &scope) != 0) return false;
    Dwarf_Die next;
    while (dwarf_siblingof(&scope, &next) == 0 && next.addr <= inner.addr) scope = next;
    return true;
}

std::string scopePrefix(Dwarf_Die& scope) {
    const int tag = dwarf_tag(&scope);
    if (const char* name = dwarf_diename(&scope)) return std::string(name) + "::";
    return tag == DW_TAG_namespace ? "(anonymous namespace)::" : "";
}

}  // namespace

bool isMangled(std::string_view name) { return name.starts_with("_Z"); }

std::string demangle(std::string_view symbol) {
    std::string name(symbol.substr(0, symbol.find('@')));
    for (const char* suffix :
         {".cold", ".part.", ".isra.", ".constprop.", ".lto_priv.", ".llvm."}) {
        name = name.substr(0, name.find(suffix));
    }
    if (!isMangled(name)) return name;
    const std::unique_ptr<char, decltype(&std::free)> readable(
        abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), &std::free);
    return readable ? readable.get() : name;
}

const char* mangledName(Dwarf_Die function) {
    for (const unsigned kind : {DW_AT_linkage_name, DW_AT_MIPS_linkage_name}) {
        Dwarf_Attribute attribute;
        const char* name = dwarf_formstring(dwarf_attr_integrate(&function, kind, &attribute));
        if (name != nullptr && isMangled(name)) return name;
    }
    return nullptr;
}

std::string qualifiedName(Dwarf_Die function) {
    const char* name = dwarf_diename(&function);
    if (name == nullptr) return {};
    Dwarf_Die declaration = declarationOf(function);
    Dwarf_Die scope;
    if (dwarf_diecu(&declaration, &scope, nullptr, nullptr) == nullptr) return name;
    std::string prefix;
    while (descendTowards(scope, declaration)) {
        if (scope.addr == declaration.addr) return prefix + name;
        prefix += scopePrefix(scope);
    }
    return name;
}

}  // namespace tidemark::server

#include "server/host/variables/scopes.hpp"

#include <dwarf.h>
#include <fmt/format.h>

#include <algorithm>

#include "server/host/variables/plain_names.hpp"

namespace tidemark::server {

const ScopedName& Scopes::nameOf(Dwarf_Die entry) {
    const auto [known, isNew] = names_.try_emplace(entry.addr);
    ScopedName& name = known->second;
    if (!isNew) return name;

    std::vector<Dwarf_Die> scopes = around(declarationOf(entry));
    if (!scopes.empty()) {
        // A method is defined outside its class.
        const std::vector<Dwarf_Die> outer = around(declarationOf(scopes.front()));
        scopes.insert(scopes.begin(), outer.begin(), outer.end());
    }
    for (Dwarf_Die& scope : scopes) {
        if (const std::string_view part = entryName(scope); !part.empty()) {
            name.emplace_back(part);
        } else if (dwarf_tag(&scope) == DW_TAG_namespace) {
            name.emplace_back(kAnonymousNamespace);
        }
    }
    name.emplace_back(entryName(entry));
    return name;
}

std::string Scopes::plainNameOf(Dwarf_Die entry) {
    const ScopedName& name = nameOf(entry);
    return name.back().empty() ? "" : plainName(fmt::format("{}", fmt::join(name, "::")));
}

std::vector<Dwarf_Die> Scopes::around(Dwarf_Die entry) {
    constexpr std::size_t kMaxScopes = 64;
    std::vector<Dwarf_Die> scopes;
    Dwarf_Die scope;
    if (dwarf_diecu(&entry, &scope, nullptr, nullptr) == nullptr) return {};
    while (scopes.size() < kMaxScopes) {
        const auto [known, isNew] = children_.try_emplace(scope.addr);
        if (isNew) known->second = childrenOf(scope);
        const auto after =
            std::ranges::upper_bound(known->second, entry.addr, {}, &Dwarf_Die::addr);
        if (after == known->second.begin()) break;
        scope = after[-1];
        if (scope.addr == entry.addr) return scopes;
        scopes.push_back(scope);
    }
    return {};
}

}  // namespace tidemark::server

// Follows an offset into an object through its DWARF type, to the member that is there.
#pragma once

#include <functional>

#include "server/host/variables/scopes.hpp"

namespace tidemark::server {

struct MemberPath {
    std::vector<std::string_view> members;  // the outermost first
    // The class of the user's that the last member, or else the object itself, points to. It may be
    // only declared.
    std::optional<Dwarf_Die> target;
    bool isReference = false;  // so the target's members follow a dot
};

// The type of a variable or a member, without typedefs and qualifiers.
std::optional<Dwarf_Die> bareTypeOf(Dwarf_Die entry);

class MemberPaths {
public:
    // Gives the definition of a class that is only declared, if there is one.
    using Definer = std::function<std::optional<Dwarf_Die>(Dwarf_Die)>;

    MemberPaths(Scopes& scopes, Definer define) : scopes_(scopes), define_(std::move(define)) {}

    // It stops short at an array, at a library's class, at a union that leaves a choice, and at a
    // struct whose member there links it to another of its kind.
    MemberPath follow(Dwarf_Die type, std::uint64_t offset);
    // `type` itself, unless it is only declared.
    std::optional<Dwarf_Die> definitionOf(Dwarf_Die type);
    std::optional<std::uint64_t> sizeOf(Dwarf_Die type);
    bool derivesFrom(Dwarf_Die derived, Dwarf_Die base);
    // Whether a class or a function is the standard library's or Qt's, or the like.
    bool isLibraryInternal(Dwarf_Die entry);

private:
    struct Field {
        std::string_view name;  // empty for a base class, and an anonymous struct or union
        Dwarf_Die type;
        std::uint64_t offset;
        std::optional<std::uint64_t> bytes;
    };

    const std::vector<Field>& fieldsOf(Dwarf_Die type);
    const Field* fieldAt(Dwarf_Die type, std::uint64_t offset);
    bool isSameClass(Dwarf_Die a, Dwarf_Die b);

    Scopes& scopes_;
    Definer define_;
    std::unordered_map<const void*, std::vector<Field>> fields_;
};

}  // namespace tidemark::server

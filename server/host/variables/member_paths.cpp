#include "server/host/variables/member_paths.hpp"

#include <dwarf.h>

#include <algorithm>

#include "server/host/variables/class_definitions.hpp"
#include "server/host/variables/locations.hpp"

namespace tidemark::server {
namespace {

// Damaged DWARF can make a class contain itself, or derive from itself.
constexpr std::size_t kMaxClassesSearched = 256;

bool isAnyOf(std::string_view name, std::initializer_list<std::string_view> names) {
    return std::ranges::find(names, name) != names.end();
}

std::string_view withoutArguments(std::string_view name) { return name.substr(0, name.find('<')); }

bool isInRust(Dwarf_Die entry) { return languageOf(entry) == DW_LANG_Rust; }

// Whether a library's class stands for a pointer to one object.
bool isSmartPointer(Dwarf_Die type) {
    if (!isAnyOf(withoutArguments(entryName(type)),
                 {"unique_ptr", "shared_ptr", "atomic", "reference_wrapper", "scoped_ptr",
                  "intrusive_ptr", "QScopedPointer", "QSharedPointer", "QSharedDataPointer",
                  "QExplicitlySharedDataPointer"})) {
        return false;
    }
    return entryName(type).find("[]") == std::string_view::npos;
}

bool isArrayType(Dwarf_Die type) { return dwarf_tag(&type) == DW_TAG_array_type; }

bool mayHoldPointer(Dwarf_Die type) {
    if (isArrayType(type)) type = bareTypeOf(type).value_or(type);
    const int tag = dwarf_tag(&type);
    return tag != DW_TAG_base_type && tag != DW_TAG_enumeration_type;
}

// Nothing for a static member, a bit field or a virtual base, which has no fixed offset.
std::optional<std::uint64_t> offsetOfField(Dwarf_Die field) {
    const int tag = dwarf_tag(&field);
    if (tag != DW_TAG_member && tag != DW_TAG_inheritance) return std::nullopt;
    if (isOnlyDeclared(field) || dwarf_hasattr(&field, DW_AT_bit_size)) return std::nullopt;
    Dwarf_Attribute location;
    if (dwarf_attr(&field, DW_AT_data_member_location, &location) == nullptr) return 0;
    // libdw gives a constant as this one operation, which is also how DWARF 2 wrote it.
    Dwarf_Op* operations = nullptr;
    std::size_t count = 0;
    if (dwarf_getlocation(&location, &operations, &count) != 0) {
        return numberIn(field, DW_AT_data_member_location);
    }
    if (count != 1 || operations->atom != DW_OP_plus_uconst) return std::nullopt;
    return operations->number;
}

std::optional<std::uint64_t> statedSizeOf(Dwarf_Die type) {
    Dwarf_Word bytes = 0;
    if (dwarf_aggregate_size(&type, &bytes) != 0) return std::nullopt;
    return bytes;
}

}  // namespace

std::optional<Dwarf_Die> bareTypeOf(Dwarf_Die entry) {
    Dwarf_Attribute attribute;
    Dwarf_Die type;
    if (!dwarf_formref_die(dwarf_attr_integrate(&entry, DW_AT_type, &attribute), &type) ||
        dwarf_peel_type(&type, &type) != 0) {
        return std::nullopt;
    }
    return linkIn(type, DW_AT_signature).value_or(type);
}

MemberPath MemberPaths::follow(Dwarf_Die type, std::uint64_t offset) {
    MemberPath path;
    // The user's classes on the way, each with the length of the path that leads to it.
    std::vector<std::pair<Dwarf_Die, std::size_t>> entered;
    bool inSmartPointer = false;
    for (std::size_t depth = 0; isClassEntry(type); ++depth) {
        if (!inSmartPointer && isLibraryInternal(type)) {
            if (!isSmartPointer(type)) return path;
            inSmartPointer = true;
        }
        const auto definition = definitionOf(type);
        const Field* field = definition ? fieldAt(*definition, offset) : nullptr;
        if (field == nullptr || depth == kMaxClassesSearched) return path;
        if (!inSmartPointer) {
            entered.emplace_back(*definition, path.members.size());
            if (!field->name.empty()) path.members.push_back(field->name);
        }
        type = field->type;
        offset -= field->offset;
    }

    const int tag = dwarf_tag(&type);
    const bool isReference = tag == DW_TAG_reference_type || tag == DW_TAG_rvalue_reference_type;
    if (offset != 0 || (tag != DW_TAG_pointer_type && !isReference)) return path;
    const auto target = bareTypeOf(type);
    if (!target || !isClassEntry(*target) || isLibraryInternal(*target)) return path;
    for (const auto& [outer, length] : entered) {
        if (!isSameClass(outer, *target)) continue;
        path.members.resize(length);
        return path;
    }
    path.target = target;
    path.isReference = isReference || isInRust(type);
    return path;
}

std::optional<Dwarf_Die> MemberPaths::definitionOf(Dwarf_Die type) {
    if (!isClassEntry(type) || !isOnlyDeclared(type)) return type;
    return isLibraryInternal(type) ? std::nullopt : define_(type);
}

std::optional<std::uint64_t> MemberPaths::sizeOf(Dwarf_Die type) {
    return statedSizeOf(definitionOf(type).value_or(type));
}

bool MemberPaths::derivesFrom(Dwarf_Die derived, Dwarf_Die base) {
    std::vector<Dwarf_Die> classes{derived};
    for (std::size_t i = 0; i < std::min(classes.size(), kMaxClassesSearched); ++i) {
        if (isSameClass(classes[i], base)) return true;
        for (Dwarf_Die& child : childrenOf(definitionOf(classes[i]).value_or(classes[i]))) {
            if (dwarf_tag(&child) != DW_TAG_inheritance) continue;
            if (const auto type = bareTypeOf(child)) classes.push_back(*type);
        }
    }
    return false;
}

bool MemberPaths::isLibraryInternal(Dwarf_Die entry) {
    const ScopedName& name = scopes_.nameOf(entry);
    const std::string_view outermost = withoutArguments(name.front());
    if (isInRust(entry)) {
        // Slices, tuples and boxes are in no module.
        return name.size() == 1 || isAnyOf(outermost, {"std", "core", "alloc", "hashbrown"});
    }
    if (name.size() > 1 && isAnyOf(outermost, {"std", "__gnu_cxx", "boost", "absl"})) return true;
    return isSmartPointer(entry)
               ? outermost.starts_with('Q')
               : isAnyOf(outermost,
                         {"QBitArray", "QByteArray", "QCache", "QContiguousCache", "QHash", "QList",
                          "QMap", "QMultiHash", "QMultiMap", "QPointer", "QQueue", "QSet", "QStack",
                          "QString", "QStringList", "QVariant", "QVarLengthArray", "QVector",
                          "QWeakPointer"});
}

const std::vector<MemberPaths::Field>& MemberPaths::fieldsOf(Dwarf_Die type) {
    const auto [known, isNew] = fields_.try_emplace(type.addr);
    std::vector<Field>& fields = known->second;
    if (!isNew) return fields;
    for (const Dwarf_Die& child : childrenOf(type)) {
        const auto offset = offsetOfField(child);
        const auto fieldType = offset ? bareTypeOf(child) : std::nullopt;
        if (!fieldType) continue;
        fields.push_back({entryName(child), *fieldType, *offset, statedSizeOf(*fieldType)});
    }
    return fields;
}

const MemberPaths::Field* MemberPaths::fieldAt(Dwarf_Die type, std::uint64_t offset) {
    const std::vector<Field>& fields = fieldsOf(type);
    if (const std::uint64_t bytes = statedSizeOf(type).value_or(0); offset >= bytes) {
        const bool isFlexible =
            !fields.empty() && fields.back().offset == bytes && isArrayType(fields.back().type);
        return isFlexible ? &fields.back() : nullptr;
    }

    const auto covers = [&](const Field& field) {
        return field.offset <= offset && field.bytes &&
               offset - field.offset + kPointerBytes <= *field.bytes;
    };
    const Field* found = nullptr;
    if (dwarf_tag(&type) == DW_TAG_union_type) {
        for (const Field& field : fields) {
            if ((field.bytes && !covers(field)) || !mayHoldPointer(field.type)) continue;
            if (found != nullptr) return nullptr;
            found = &field;
        }
        return found;
    }

    // Of those that cover it the last one counts, since the size of a base includes its virtual
    // bases, which lie elsewhere. A field of unknown size reaches up to the next one.
    const Field* nearest = nullptr;
    for (const Field& field : fields) {
        if (covers(field) && (found == nullptr || field.offset >= found->offset)) found = &field;
        if (field.offset > offset) continue;
        if (nearest == nullptr || field.offset > nearest->offset ||
            (field.offset == nearest->offset && !field.bytes)) {
            nearest = &field;
        }
    }
    return found == nullptr && nearest != nullptr && !nearest->bytes ? nearest : found;
}

bool MemberPaths::isSameClass(Dwarf_Die a, Dwarf_Die b) {
    if (a.addr == b.addr) return true;
    return !entryName(a).empty() && entryName(a) == entryName(b) &&
           scopes_.nameOf(a) == scopes_.nameOf(b);
}

}  // namespace tidemark::server

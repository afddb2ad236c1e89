#include "server/source/symbols/debug_info.hpp"

#include <dwarf.h>

#include <filesystem>

#include "server/source/symbols/dwarf_entries.hpp"
#include "server/source/symbols/names.hpp"

namespace tidemark::server {
namespace {

constexpr int kMaxNesting = 200;

template <class Value>
void addRanges(AddressRanges<Value>& map, Dwarf_Die& die, const Value& value) {
    Dwarf_Addr base = 0;
    Dwarf_Addr begin = 0;
    Dwarf_Addr end = 0;
    for (std::ptrdiff_t next = 0; (next = dwarf_ranges(&die, next, &base, &begin, &end)) > 0;) {
        map.add(begin, end, value);
    }
}

AddressRanges<Dwarf_Die> indexFunctions(Dwarf_Die unit) {
    AddressRanges<Dwarf_Die> functions;
    // A lambda's code is described inside the function that defines it.
    walkEntries(contentsOf(unit), [&](Dwarf_Die& entry) {
        const int tag = dwarf_tag(&entry);
        if (tag == DW_TAG_subprogram) addRanges(functions, entry, entry);
        return tag != DW_TAG_inlined_subroutine;
    });
    functions.sort();
    return functions;
}

// Adds the inlined calls inside `scope` that cover `address`, outermost first.
bool addInlinedCalls(std::vector<Dwarf_Die>& calls, Dwarf_Die& scope, Dwarf_Addr address,
                     int depth) {
    Dwarf_Die child;
    if (depth > kMaxNesting || dwarf_child(&scope, &child) != 0) return false;
    do {
        const int tag = dwarf_tag(&child);
        if (tag == DW_TAG_inlined_subroutine && dwarf_haspc(&child, address) == 1) {
            calls.push_back(child);
            addInlinedCalls(calls, child, address, depth + 1);
            return true;
        }
        if (tag == DW_TAG_lexical_block && addInlinedCalls(calls, child, address, depth + 1)) {
            return true;
        }
    } while (dwarf_siblingof(&child, &child) == 0);
    return false;
}

std::string absolutePath(const char* file, Dwarf_Die unit) {
    if (file == nullptr) return {};
    Dwarf_Attribute attribute;
    const char* folder = dwarf_formstring(dwarf_attr(&unit, DW_AT_comp_dir, &attribute));
    // Reproducible builds give a relative folder, and libdw has put that in front already.
    const std::filesystem::path base = folder != nullptr && folder[0] == '/' ? folder : "";
    return (base / file).lexically_normal();
}

protocol::Symbol sourceLineAt(Dwarf_Addr address, Dwarf_Die unit, LineTables& lines) {
    const LineTables::Line line = lines.lineAt(unit, address);
    return {.file = absolutePath(line.file, unit), .line = line.number};
}

protocol::Symbol sourceLineOf(Dwarf_Die call, Dwarf_Die unit, LineTables& lines) {
    const auto number = numberIn(call, DW_AT_call_file);
    const char* const file = number ? lines.fileName(unit, *number) : nullptr;
    if (file == nullptr) return {};
    return {.file = absolutePath(file, unit),
            .line = static_cast<std::uint32_t>(numberIn(call, DW_AT_call_line).value_or(0))};
}

}  // namespace

DebugInfo::DebugInfo(const ElfFile& file)
    : dwarf_(dwarf_begin_elf(file.elf(), DWARF_C_READ, nullptr), &dwarf_end), lines_(file.elf()) {
    Dwarf_CU* unit = nullptr;
    Dwarf_Die root;
    while (dwarf_get_units(dwarf_.get(), unit, &unit, nullptr, nullptr, &root, nullptr) == 0) {
        if (root.cu == nullptr) continue;
        addRanges(unitsByAddress_, root, units_.size());
        units_.push_back({root});
    }
    unitsByAddress_.sort();
}

const Dwarf_Die* DebugInfo::functionAt(std::uint64_t address) {
    const std::size_t* index = unitsByAddress_.find(address);
    if (index == nullptr) return nullptr;
    Unit& unit = units_[*index];
    if (!unit.functions) unit.functions = indexFunctions(unit.root);
    return unit.functions->find(address);
}

std::vector<protocol::Symbol> DebugInfo::framesAt(std::uint64_t address,
                                                  std::string_view elfSymbol) {
    const std::size_t* index = unitsByAddress_.find(address);
    if (index == nullptr) return {};
    const Unit& unit = units_[*index];

    std::vector<protocol::Symbol> frames{sourceLineAt(address, unit.root, lines_)};
    if (const Dwarf_Die* found = functionAt(address)) {
        Dwarf_Die function = *found;
        std::vector<Dwarf_Die> calls;
        addInlinedCalls(calls, function, address, 0);
        for (; !calls.empty(); calls.pop_back()) {
            frames.back().function = nameOf(calls.back());
            frames.back().inlined = true;
            frames.push_back(sourceLineOf(calls.back(), unit.root, lines_));
        }
        const bool elfKnowsMore = isMangled(elfSymbol) && mangledName(function) == nullptr;
        if (!elfKnowsMore) frames.back().function = nameOf(function);
    }
    if (frames.back().function.empty()) frames.back().function = demangle(elfSymbol);
    return frames;
}

const std::string& DebugInfo::nameOf(Dwarf_Die function) {
    function = linkIn(function, DW_AT_abstract_origin).value_or(function);
    const auto [entry, isNew] = names_.try_emplace(function.addr);
    if (isNew) {
        const char* mangled = mangledName(function);
        entry->second = mangled != nullptr ? demangle(mangled) : qualifiedName(function);
    }
    return entry->second;
}

}  // namespace tidemark::server

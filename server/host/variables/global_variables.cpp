#include "server/host/variables/global_variables.hpp"

#include <dwarf.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "server/host/variables/locations.hpp"
#include "server/source/symbols/dwarf_entries.hpp"
#include "server/source/symbols/symbol_table.hpp"

namespace tidemark::server {
namespace {

// libdw has unpacked the section by the time that it is read here.
std::span<const std::uint8_t> sectionBytes(Dwarf* dwarf, std::string_view name) {
    const Elf_Data* data = elf_getdata(debugSection(dwarf_getelf(dwarf), name), nullptr);
    if (data == nullptr || data->d_buf == nullptr) return {};
    return {static_cast<const std::uint8_t*>(data->d_buf), data->d_size};
}

std::uint64_t unalignedWord(const std::uint8_t* bytes) {
    std::uint64_t word = 0;
    std::memcpy(&word, bytes, sizeof word);
    return word;
}

}  // namespace

GlobalVariables::GlobalVariables(Dwarf* dwarf, std::uint64_t addressLimit) {
    Dwarf_CU* unit = nullptr;
    Dwarf_Die root;
    std::uint8_t type = 0;
    while (dwarf_get_units(dwarf, unit, &unit, nullptr, &type, &root, nullptr) == 0) {
        if (root.cu != nullptr && type != DW_UT_type) units_.push_back({root});
    }
    findMentionsInEntries(dwarf, addressLimit);
    findMentionsInAddressTables(dwarf);
    std::ranges::sort(mentions_);
}

// An expression has the address after DW_OP_addr, or a thread-local offset after DW_OP_const8u.
void GlobalVariables::findMentionsInEntries(Dwarf* dwarf, std::uint64_t addressLimit) {
    const auto bytes = sectionBytes(dwarf, "info");
    if (bytes.size() <= kPointerBytes + 1) return;
    for (std::size_t unit = 0; unit < units_.size(); ++unit) {
        std::size_t end = bytes.size() - kPointerBytes - 1;
        if (unit + 1 < units_.size()) end = std::min(end, dwarf_dieoffset(&units_[unit + 1].root));
        for (std::size_t at = dwarf_dieoffset(&units_[unit].root); at < end; ++at) {
            const std::uint64_t operand = unalignedWord(&bytes[at + 1]);
            if (operand >= addressLimit) continue;
            const std::uint8_t next = bytes[at + 1 + kPointerBytes];
            const bool isThreadLocal =
                bytes[at] == DW_OP_const8u &&
                (next == DW_OP_form_tls_address || next == DW_OP_GNU_push_tls_address);
            if (isThreadLocal || bytes[at] == DW_OP_addr) mentions_.emplace_back(operand, unit);
        }
    }
}

// clang and -gsplit-dwarf keep a unit's addresses in a table, which ends where the next starts.
void GlobalVariables::findMentionsInAddressTables(Dwarf* dwarf) {
    const auto bytes = sectionBytes(dwarf, "addr");
    std::vector<std::pair<std::uint64_t, std::size_t>> starts;
    for (std::size_t unit = 0; unit < units_.size(); ++unit) {
        for (const unsigned attribute : {DW_AT_addr_base, DW_AT_GNU_addr_base}) {
            const auto start = numberIn(units_[unit].root, attribute);
            if (start && *start < bytes.size()) starts.emplace_back(*start, unit);
        }
    }
    std::ranges::sort(starts);
    for (std::size_t i = 0; i < starts.size(); ++i) {
        const std::uint64_t end = i + 1 < starts.size() ? starts[i + 1].first : bytes.size();
        for (std::uint64_t at = starts[i].first; at + kPointerBytes <= end; at += kPointerBytes) {
            mentions_.emplace_back(unalignedWord(&bytes[at]), starts[i].second);
        }
    }
}

const GlobalVariables::Variable* GlobalVariables::startingAt(std::uint64_t address) {
    const std::uint64_t operand = address % kThreadLocalBase;
    for (auto mention = std::ranges::lower_bound(mentions_, operand, {}, &Mention::first);
         mention != mentions_.end() && mention->first == operand && !variables_.contains(address);
         ++mention) {
        parse(units_[mention->second]);
    }
    const auto found = variables_.find(address);
    return found != variables_.end() ? &found->second : nullptr;
}

void GlobalVariables::parse(Unit& unit) {
    if (std::exchange(unit.isParsed, true)) return;
    walkEntries(contentsOf(unit.root), [&](Dwarf_Die& entry) {
        const int tag = dwarf_tag(&entry);
        // Most of a C++ unit describes the standard library.
        if (tag != DW_TAG_variable) return tag != DW_TAG_namespace || entryName(entry) != "std";
        // A list of locations belongs to a local variable, which may be a copy of a global one.
        Dwarf_Attribute location;
        Dwarf_Block expression;
        if (dwarf_formblock(dwarf_attr(&entry, DW_AT_location, &location), &expression) != 0) {
            return false;
        }
        for (const Piece& piece : piecesOf(entry, DW_AT_location, 0, {})) {
            if (piece.location.kind != Location::Kind::Memory) continue;
            variables_.try_emplace(piece.location.number, Variable{entry, piece.offset});
        }
        return false;
    });
}

}  // namespace tidemark::server

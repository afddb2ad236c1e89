#include "server/host/variables/locations.hpp"

#include <dwarf.h>

#include <cstring>

#include "server/source/symbols/symbol_table.hpp"

namespace tidemark::server {
namespace {

using MaybeWord = std::optional<std::uint64_t>;

MaybeWord sumOf(MaybeWord a, MaybeWord b) { return a && b ? MaybeWord(*a + *b) : std::nullopt; }

MaybeWord fromAddressTable(const Dwarf_Op& operation, Dwarf_Attribute* attribute) {
    Dwarf_Attribute entry;
    Dwarf_Addr value = 0;
    if (dwarf_getlocation_attr(attribute, &operation, &entry) != 0) return std::nullopt;
    if (dwarf_formaddr(&entry, &value) != 0 && dwarf_formudata(&entry, &value) != 0) return {};
    return value;
}

// What an operation pushes, after it has popped its operands. Compilers use the operations that
// are left out here to compute values, and not to find where something is stored.
MaybeWord resultOf(const Dwarf_Op& operation, std::vector<std::uint64_t>& stack,
                   const FrameState& frame, Dwarf_Attribute* attribute) {
    const auto pop = [&]() -> MaybeWord {
        if (stack.empty()) return std::nullopt;
        const std::uint64_t top = stack.back();
        stack.pop_back();
        return top;
    };
    const auto inRegister = [&](std::uint64_t number) {
        return frame.read({Location::Kind::Register, number});
    };
    const unsigned atom = operation.atom;
    if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31) return atom - DW_OP_lit0;
    if (atom >= DW_OP_const1u && atom <= DW_OP_consts) return operation.number;
    if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31) {
        return sumOf(inRegister(atom - DW_OP_breg0), operation.number);
    }
    switch (atom) {
        case DW_OP_addr: return operation.number;
        case DW_OP_addrx:
        case DW_OP_constx:
        case DW_OP_GNU_addr_index:
        case DW_OP_GNU_const_index: return fromAddressTable(operation, attribute);
        case DW_OP_form_tls_address:
        case DW_OP_GNU_push_tls_address: return sumOf(pop(), kThreadLocalBase);
        case DW_OP_bregx: return sumOf(inRegister(operation.number), operation.number2);
        case DW_OP_fbreg: return sumOf(frame.frameBase, operation.number);
        case DW_OP_call_frame_cfa: return frame.frameAddress;
        case DW_OP_plus_uconst: return sumOf(pop(), operation.number);
        case DW_OP_plus: return sumOf(pop(), pop());
        case DW_OP_minus: {
            const MaybeWord subtrahend = pop();
            return subtrahend ? sumOf(pop(), -*subtrahend) : std::nullopt;
        }
        case DW_OP_deref: {
            const MaybeWord address = pop();
            return address ? frame.stackWord(*address) : std::nullopt;
        }
        default: return std::nullopt;
    }
}

}  // namespace

std::optional<std::uint64_t> FrameState::stackWord(std::uint64_t address) const {
    if (thread == nullptr || thread->stack.size() < kPointerBytes) return std::nullopt;
    const std::uint64_t offset = address - thread->stackAddress;
    if (offset > thread->stack.size() - kPointerBytes) return std::nullopt;
    std::uint64_t word = 0;
    std::memcpy(&word, thread->stack.data() + offset, sizeof word);
    return word;
}

std::optional<std::uint64_t> FrameState::read(const Location& location) const {
    switch (location.kind) {
        case Location::Kind::Memory: return stackWord(location.number);
        case Location::Kind::Register:
            return location.number < registers.size() ? registers[location.number] : std::nullopt;
        case Location::Kind::Value: return location.number;
        default: return std::nullopt;
    }
}

Location evaluateLocation(std::span<const Dwarf_Op> operations, const FrameState& frame,
                          Dwarf_Attribute* attribute) {
    if (operations.empty()) return {};
    if (const Dwarf_Op& only = operations.front(); operations.size() == 1) {
        if (only.atom == DW_OP_regx) return {Location::Kind::Register, only.number};
        if (only.atom >= DW_OP_reg0 && only.atom <= DW_OP_reg31) {
            return {Location::Kind::Register, static_cast<std::uint64_t>(only.atom - DW_OP_reg0)};
        }
    }
    const bool isValue = operations.back().atom == DW_OP_stack_value;
    std::vector<std::uint64_t> stack;
    for (const Dwarf_Op& operation : operations.first(operations.size() - (isValue ? 1 : 0))) {
        const MaybeWord result = resultOf(operation, stack, frame, attribute);
        if (!result) return {};
        stack.push_back(*result);
    }
    if (stack.empty()) return {};
    return {isValue ? Location::Kind::Value : Location::Kind::Memory, stack.back()};
}

std::vector<Piece> piecesOf(Dwarf_Die entry, unsigned attribute, std::uint64_t instruction,
                            const FrameState& frame) {
    Dwarf_Attribute found;
    Dwarf_Op* first = nullptr;
    std::size_t count = 0;
    if (dwarf_attr(&entry, attribute, &found) == nullptr) return {};
    if (dwarf_getlocation_addr(&found, instruction, &first, &count, 1) != 1) return {};

    const std::span<const Dwarf_Op> operations(first, count);
    std::vector<Piece> pieces;
    std::size_t start = 0;
    std::uint64_t offset = 0;
    for (std::size_t i = 0; i < count; ++i) {
        if (operations[i].atom == DW_OP_bit_piece) return pieces;
        if (operations[i].atom != DW_OP_piece) continue;
        const std::uint64_t bytes = operations[i].number;
        if (bytes != 0) {
            const auto part = operations.subspan(start, i - start);
            pieces.push_back({evaluateLocation(part, frame, &found), offset, bytes});
        }
        offset += bytes;
        start = i + 1;
    }
    if (start == 0) pieces.push_back({evaluateLocation(operations, frame, &found)});
    return pieces;
}

}  // namespace tidemark::server

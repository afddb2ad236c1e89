#include "server/host/variables/local_variables.hpp"

#include <dwarf.h>

#include <algorithm>

namespace tidemark::server {
namespace {

constexpr std::size_t kMaxOpenScopes = 512;

FrameState withFrameBase(FrameState state, Dwarf_Die function, std::uint64_t instruction) {
    for (const Piece& base : piecesOf(function, DW_AT_frame_base, instruction, state)) {
        const bool isAddress = base.location.kind == Location::Kind::Memory;
        state.frameBase = isAddress ? base.location.number : state.read(base.location);
    }
    return state;
}

// The compiler's own, as for a range-based loop, mean nothing to the user.
bool isUsersVariable(Dwarf_Die entry) {
    const int tag = dwarf_tag(&entry);
    if (tag != DW_TAG_variable && tag != DW_TAG_formal_parameter) return false;
    const std::string_view name = entryName(entry);
    return !name.empty() && !name.starts_with("__");
}

}  // namespace

LocalVariables::LocalVariables(Dwarf_Die function, std::uint64_t instruction,
                               const CallFrame& frame, MemberPaths& types)
    : types_(types) {
    const FrameState state = withFrameBase(frame.state, function, instruction);
    // Each scope that covers the instruction, with the function that it is part of.
    std::vector<std::pair<Dwarf_Die, Dwarf_Die>> scopes{{function, function}};
    for (std::size_t i = 0; i < std::min(scopes.size(), kMaxOpenScopes); ++i) {
        const auto [scope, owner] = scopes[i];
        const bool isUsers = !types.isLibraryInternal(owner);
        for (Dwarf_Die& entry : childrenOf(scope)) {
            const int tag = dwarf_tag(&entry);
            const bool isCall = tag == DW_TAG_inlined_subroutine;
            if ((isCall || tag == DW_TAG_lexical_block) && dwarf_haspc(&entry, instruction) == 1) {
                scopes.emplace_back(entry, isCall ? entry : owner);
            }
            if (!isUsers || !isUsersVariable(entry)) continue;
            for (Piece piece : piecesOf(entry, DW_AT_location, instruction, state)) {
                const bool inMemory = piece.location.kind == Location::Kind::Memory;
                piece.location = frame.homeOf(piece.location);
                (inMemory ? inMemory_ : inRegisters_).push_back({entry, owner, piece});
            }
        }
    }
    // A block's variable may share its memory with one that is declared after the block, which
    // DWARF has in scope from the start.
    std::ranges::reverse(inMemory_);
}

std::optional<LocalVariables::Variable> LocalVariables::at(const Location& place) const {
    for (const Variable& variable : inRegisters_) {
        if (variable.piece.location == place) return variable;
    }
    if (place.kind != Location::Kind::Memory) return std::nullopt;
    for (Variable variable : inMemory_) {
        Piece& piece = variable.piece;
        if (place.number < piece.location.number) continue;
        if (piece.bytes == 0) {
            const auto type = bareTypeOf(variable.entry);
            piece.bytes = type ? types_.sizeOf(*type).value_or(kPointerBytes) : kPointerBytes;
        }
        const std::uint64_t offset = place.number - piece.location.number;
        if (offset + kPointerBytes > piece.bytes) continue;
        piece.offset += offset;
        return variable;
    }
    return std::nullopt;
}

}  // namespace tidemark::server

// Runs DWARF call frame instructions (CFI), to learn where a function keeps its caller's registers.
// The canonical frame address (CFA) is the caller's stack pointer.
#pragma once

#include <array>
#include <cstdint>

#include "client/stacks/dwarf_reader.hpp"
#include "client/stacks/eh_frame.hpp"
#include "client/stacks/machine.hpp"

namespace tidemark::client {

// Small, since rows live on the app's stack.
struct Location {
    enum class Kind : std::uint8_t {
        Unchanged,
        Undefined,
        AtOffset,      // stored at the CFA plus `offset`
        IsOffset,      // equals the CFA plus `offset`
        InRegister,    // equals register `base` plus `offset`
        AtExpression,  // stored at what the expression gives
        IsExpression,  // equals what the expression gives
    };

    Kind kind = Kind::Unchanged;
    std::uint8_t base = 0;
    std::uint16_t expressionSize = 0;
    std::int32_t offset = 0;  // of an expression: from the description's instructions
};

struct CfiRow {
    Location cfa;
    std::array<Location, kRegisterCount> registers;
};

// Fills in the row that holds at `address`. Returns false if the instructions are malformed.
bool runCfi(const FrameDescription& description, std::uintptr_t address, CfiRow& row);

inline DwarfReader expressionOf(const FrameDescription& description, const Location& location) {
    const std::uintptr_t begin = description.instructions.position() + location.offset;
    return {begin, begin + location.expressionSize};
}

}  // namespace tidemark::client

// Evaluates the DWARF expressions that call frame instructions can hold.
#pragma once

#include <cstdint>
#include <optional>

#include "client/stacks/dwarf_reader.hpp"
#include "client/stacks/machine.hpp"
#include "client/stacks/stack_memory.hpp"

namespace tidemark::client {

// DW_OP_*. Literals and registers count up from their first code.
enum class Operation : std::uint8_t {
    Deref = 0x06,
    Const1u = 0x08,
    Const1s = 0x09,
    Const2u = 0x0a,
    Const2s = 0x0b,
    Const4u = 0x0c,
    Const4s = 0x0d,
    Const8u = 0x0e,
    Const8s = 0x0f,
    ConstU = 0x10,
    ConstS = 0x11,
    Dup = 0x12,
    Drop = 0x13,
    Over = 0x14,
    Swap = 0x16,
    And = 0x1a,
    Minus = 0x1c,
    Mul = 0x1e,
    Neg = 0x1f,
    Not = 0x20,
    Or = 0x21,
    Plus = 0x22,
    PlusConst = 0x23,
    Shl = 0x24,
    Shr = 0x25,
    Xor = 0x27,
    Eq = 0x29,
    Ge = 0x2a,
    Gt = 0x2b,
    Le = 0x2c,
    Lt = 0x2d,
    Ne = 0x2e,
    FirstLiteral = 0x30,
    FirstRegister = 0x70,
    Nop = 0x96,
};

// `cfa` is the first operand, where there is one. Branches are refused, so it always ends.
std::optional<std::uintptr_t> evaluate(DwarfReader expression, std::uintptr_t cfa,
                                       const Registers& registers, StackMemory& memory);

}  // namespace tidemark::client

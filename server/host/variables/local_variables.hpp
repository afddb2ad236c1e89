// Finds the local variable or parameter that a call keeps in a register or at a stack address.
#pragma once

#include "server/host/variables/call_stack.hpp"
#include "server/host/variables/member_paths.hpp"

namespace tidemark::server {

class LocalVariables {
public:
    struct Variable {
        Dwarf_Die entry;
        Dwarf_Die function;  // the one that declares it, which may be inlined
        Piece piece;         // with the location that it has while the thread stands
    };

    // Those of `function` that are in scope at `instruction`, which is an address in the ELF file.
    LocalVariables(Dwarf_Die function, std::uint64_t instruction, const CallFrame& frame,
                   MemberPaths& types);

    // The piece's offset is that of `place` in the variable.
    std::optional<Variable> at(const Location& place) const;

private:
    MemberPaths& types_;
    std::vector<Variable> inRegisters_;  // the outermost scope first
    std::vector<Variable> inMemory_;     // the innermost scope first
};

}  // namespace tidemark::server

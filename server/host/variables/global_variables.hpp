// Finds the DWARF entry of a global, static or thread-local variable by its address.
//
// DWARF has no index for that, and to parse all of a large binary takes seconds. But a unit that
// describes a variable has its address among its bytes, so one quick pass over those tells which
// units to parse.
#pragma once

#include <elfutils/libdw.h>

#include <cstdint>
#include <unordered_map>
#include <vector>

namespace tidemark::server {

class GlobalVariables {
public:
    struct Variable {
        Dwarf_Die entry;
        std::uint64_t offset;  // of the address in it; not 0 if an optimiser has split it up
    };

    // All addresses in the file are below `addressLimit`.
    GlobalVariables(Dwarf* dwarf, std::uint64_t addressLimit);

    // The variable that starts at `address`, which is as in a DataSymbol. Null if none does.
    const Variable* startingAt(std::uint64_t address);

private:
    struct Unit {
        Dwarf_Die root;
        bool isParsed = false;
    };
    using Mention = std::pair<std::uint64_t, std::size_t>;  // an address and the index of a unit

    void findMentionsInEntries(Dwarf* dwarf, std::uint64_t addressLimit);
    void findMentionsInAddressTables(Dwarf* dwarf);
    void parse(Unit& unit);

    std::vector<Unit> units_;
    std::vector<Mention> mentions_;  // sorted
    std::unordered_map<std::uint64_t, Variable> variables_;
};

}  // namespace tidemark::server

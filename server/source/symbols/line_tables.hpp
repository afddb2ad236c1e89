// The source line of each address, from the DWARF line tables of one file.
//
// libdw keeps every table that it has read, in over 50 bytes a row, which for a Python interpreter
// is 60 MB. So each table is copied to a compact form, and libdw's copies are dropped as they
// mount.
#pragma once

#include <elfutils/libdw.h>

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace tidemark::server {

class LineTables {
public:
    struct Line {
        const char* file = nullptr;  // as the table has it; null if there is no line
        std::uint32_t number = 0;
    };

    // `elf` outlives the tables.
    explicit LineTables(Elf* elf) : elf_(elf) {}

    // `unit` is the root entry of a unit.
    Line lineAt(Dwarf_Die unit, std::uint64_t address);
    // Null if the unit has no file of that number.
    const char* fileName(Dwarf_Die unit, std::uint64_t number);

private:
    static constexpr std::uint32_t kNoFile = UINT32_MAX;

    struct Row {
        std::uint64_t address;  // it holds up to the next row's
        std::uint32_t file;
        std::uint32_t line;
    };
    struct Table {
        std::vector<std::string> files;
        std::vector<Row> rows;
    };

    const Table& tableOf(Dwarf_Die unit);
    Table read(Dwarf_Off unit);

    Elf* elf_;
    std::unique_ptr<Dwarf, int (*)(Dwarf*)> reader_{nullptr, &dwarf_end};
    std::size_t rowsInReader_ = 0;
    std::map<Dwarf_Off, Table> tables_;
};

}  // namespace tidemark::server

#include "server/source/symbols/line_tables.hpp"

#include <algorithm>

namespace tidemark::server {

LineTables::Line LineTables::lineAt(Dwarf_Die unit, std::uint64_t address) {
    const Table& table = tableOf(unit);
    const auto after = std::ranges::upper_bound(table.rows, address, {}, &Row::address);
    if (after == table.rows.begin() || after[-1].file >= table.files.size()) return {};
    return {table.files[after[-1].file].c_str(), after[-1].line};
}

const char* LineTables::fileName(Dwarf_Die unit, std::uint64_t number) {
    const Table& table = tableOf(unit);
    return number < table.files.size() ? table.files[number].c_str() : nullptr;
}

const LineTables::Table& LineTables::tableOf(Dwarf_Die unit) {
    constexpr std::size_t kMostRowsInReader = 100'000;
    const auto [known, isNew] = tables_.try_emplace(dwarf_dieoffset(&unit));
    if (isNew) known->second = read(known->first);
    if (rowsInReader_ > kMostRowsInReader) {
        reader_.reset();
        rowsInReader_ = 0;
    }
    return known->second;
}

LineTables::Table LineTables::read(Dwarf_Off unit) {
    if (!reader_) reader_.reset(dwarf_begin_elf(elf_, DWARF_C_READ, nullptr));
    Table table;
    Dwarf_Die root;
    Dwarf_Files* files = nullptr;
    std::size_t count = 0;
    if (dwarf_offdie(reader_.get(), unit, &root) == nullptr ||
        dwarf_getsrcfiles(&root, &files, &count) != 0)
        return table;
    for (std::size_t file = 0; file < count; ++file) {
        const char* const name = dwarf_filesrc(files, file, nullptr, nullptr);
        table.files.emplace_back(name != nullptr ? name : "");
    }

    Dwarf_Lines* lines = nullptr;
    if (dwarf_getsrclines(&root, &lines, &count) != 0) return table;
    rowsInReader_ += count;
    // libdw has sorted them by address. Of several at one address, the last one holds.
    for (std::size_t index = 0; index < count; ++index) {
        Dwarf_Line* const line = dwarf_onesrcline(lines, index);
        Dwarf_Addr address = 0;
        bool endsSequence = false;
        std::size_t file = 0;
        int number = 0;
        dwarf_lineaddr(line, &address);
        dwarf_lineendsequence(line, &endsSequence);
        dwarf_lineno(line, &number);
        if (endsSequence || dwarf_line_file(line, &files, &file) != 0) file = kNoFile;
        const Row row{address, static_cast<std::uint32_t>(file),
                      static_cast<std::uint32_t>(number)};
        std::vector<Row>& rows = table.rows;
        if (!rows.empty() && rows.back().address == address) rows.pop_back();
        if (rows.empty() || rows.back().file != row.file || rows.back().line != row.line)
            rows.push_back(row);
    }
    table.rows.shrink_to_fit();
    return table;
}

}  // namespace tidemark::server

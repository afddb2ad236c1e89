// Rows with named columns, from a CSV file or a database.
#pragma once

#include <optional>
#include <span>

#include "server/source/import/syntax/input.hpp"

namespace tidemark::server::importing {

struct Column {
    std::string_view name;
    std::optional<std::size_t> index;  // none if the table lacks it; its cells are then empty
};

class Table {
public:
    virtual ~Table() = default;

    // Names are compared as keywords.
    Column column(std::string_view name) const;
    Column requiredColumn(std::string_view name) const;

    // Moves to the next row that is not empty.
    virtual bool next() = 0;
    // The same for other tools' tables, whose blanks are no part of the data: each cell is trimmed,
    // even if it was quoted, and has only plain spaces.
    bool nextTidied();

    std::string_view text(const Column& column) const {
        return column.index && *column.index < cells.size() ? cells[*column.index] : "";
    }
    // These refuse a number that a spreadsheet has rounded or made ambiguous.
    std::uint64_t count(const Column& column) const;
    std::int64_t integer(const Column& column) const;
    std::int64_t scaled(const Column& column, int decimals) const;
    double real(const Column& column) const;

protected:
    std::vector<std::string> keywords;
    std::vector<std::string_view> cells;
    bool hasDecimalComma = false;

private:
    std::string numeral(const Column& column, bool whole) const;

    std::vector<std::string> tidied_;  // by column; only those of cells that had other spaces
};

// A kind of CSV file, known by the columns that it must have.
struct CsvLayout {
    std::string_view name;
    std::vector<std::string_view> columns;
};

struct CsvFile {
    std::unique_ptr<Table> table;
    std::size_t layout = 0;
};

// Looks for a header among the first lines, with any usual separator. Nothing if there is none;
// a Fault if one lacks only a few columns.
std::optional<CsvFile> openCsv(Input& input, std::span<const CsvLayout> layouts);

bool startsLikeSqlite(std::string_view start);
// The first of those tables that the database has, or null. It writes nothing, not even beside
// the file.
std::unique_ptr<Table> openSqlite(Input& input, std::span<const std::string_view> tables);

}  // namespace tidemark::server::importing

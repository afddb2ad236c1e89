// A new SQLite database that is written once.
#pragma once

#include <memory>

#include "server/output/export/rows.hpp"

struct sqlite3;
struct sqlite3_stmt;

namespace tidemark::server {

// All methods throw Error or Cancelled.
class Database {
public:
    using Table = std::size_t;

    Database(Output& output, std::stop_token stop);

    void execute(const std::string& sql);
    Table create(std::string_view name, std::span<const ColumnInfo> columns);
    void insert(Table table, std::span<const EventCell> cells);

private:
    void check(int status) const;

    std::string name_;
    std::stop_token stop_;
    std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_;
    std::vector<std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>> inserts_;
    std::vector<std::string> texts_;  // bound to the row at hand
};

}  // namespace tidemark::server

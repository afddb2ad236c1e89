#include <sqlite3.h>

#include <algorithm>

#include "server/source/import/syntax/table.hpp"
#include "server/source/import/syntax/words.hpp"

namespace tidemark::server::importing {
namespace {

constexpr std::uint64_t kRowsPerReport = 4096;
constexpr int kInstructionsPerLook = 1024;

std::uint64_t logBytesOf(const std::string& path) {
    std::error_code absent;
    const std::uint64_t bytes = std::filesystem::file_size(path + "-wal", absent);
    return absent ? 0 : bytes;
}

// Even a read-only connection makes files beside a database that has a write-ahead log. So unless
// that log holds rows, the database is opened as one that cannot change.
std::string uriOf(const std::string& path) {
    std::string uri = "file:";
    for (const unsigned char letter : path) uri += fmt::format("%{:02x}", letter);
    return uri + (logBytesOf(path) > 0 ? "?mode=ro" : "?immutable=1");
}

class SqliteTable final : public Table {
public:
    explicit SqliteTable(Input& input)
        : input_(input),
          fileBytes_(input.file().status().st_size + logBytesOf(input.file().name())) {
        sqlite3* opened = nullptr;
        const int result = sqlite3_open_v2(uriOf(input.file().name()).c_str(), &opened,
                                           SQLITE_OPEN_READONLY | SQLITE_OPEN_URI, nullptr);
        database_.reset(opened);
        check(result);
        sqlite3_db_config(opened, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, nullptr);
        sqlite3_db_config(opened, SQLITE_DBCONFIG_ENABLE_VIEW, 0, nullptr);
        sqlite3_limit(opened, SQLITE_LIMIT_LENGTH, kMaxRecordBytes);
        sqlite3_progress_handler(opened, kInstructionsPerLook, countInstructions, this);
        check(sqlite3_exec(opened, "PRAGMA cell_size_check = ON", nullptr, nullptr, nullptr));
    }

    // Only what is stored will do: a view or a computed column is a program of the file's author.
    bool select(std::string_view table) {
        prepare(fmt::format(
            "SELECT 1 FROM sqlite_master WHERE type = 'table' AND rootpage > 0 AND name = '{}'",
            table));
        if (!step()) return false;
        prepare(fmt::format("SELECT 1 FROM pragma_table_xinfo('{}') WHERE hidden", table));
        if (step()) fail("the table '{}' has a computed column", table);
        prepare(fmt::format("SELECT * FROM {}", table));
        for (int column = 0; column < sqlite3_column_count(statement_.get()); ++column)
            keywords.push_back(keyword(sqlite3_column_name(statement_.get(), column)));
        return true;
    }

    bool next() override {
        if (row_ % kRowsPerReport == 0)
            input_.reportProgress(std::min(static_cast<double>(cellBytes_) / fileBytes_, 1.0));
        input_.setPosition({"row", ++row_});
        if (!step()) {
            input_.setPosition({});
            return false;
        }
        cells.clear();
        for (int column = 0; column < static_cast<int>(keywords.size()); ++column) {
            const auto* text =
                reinterpret_cast<const char*>(sqlite3_column_text(statement_.get(), column));
            cells.emplace_back(text, sqlite3_column_bytes(statement_.get(), column));
            cellBytes_ += cells.back().size();
        }
        return true;
    }

private:
    // Pages that several others point to can make a small file read as an endless one.
    bool isOverworked() const {
        return instructions_ + cellBytes_ > kDatabaseWork.after(fileBytes_);
    }

    static int countInstructions(void* self) {
        auto& table = *static_cast<SqliteTable*>(self);
        table.instructions_ += kInstructionsPerLook;
        return table.isOverworked() ? 1 : 0;
    }

    void check(int result) const {
        if (isOverworked())
            fail("it reads as over {} times its size, which is the limit", kDatabaseWork.perByte);
        if (result == SQLITE_TOOBIG) failAtLimit("a row", "{} MiB", kMaxRecordBytes >> 20);
        if (result != SQLITE_OK && result != SQLITE_ROW && result != SQLITE_DONE)
            fail("SQLite cannot read it: {}", sqlite3_errmsg(database_.get()));
    }

    void prepare(const std::string& query) {
        sqlite3_stmt* prepared = nullptr;
        check(sqlite3_prepare_v2(database_.get(), query.c_str(), -1, &prepared, nullptr));
        statement_.reset(prepared);
    }

    bool step() {
        const int result = sqlite3_step(statement_.get());
        check(result);
        return result == SQLITE_ROW;
    }

    Input& input_;
    std::uint64_t fileBytes_;
    std::uint64_t instructions_ = 0;
    std::uint64_t cellBytes_ = 0;
    std::unique_ptr<sqlite3, decltype(&sqlite3_close)> database_{nullptr, sqlite3_close};
    std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_finalize)> statement_{nullptr,
                                                                          sqlite3_finalize};
    std::uint64_t row_ = 0;
};

}  // namespace

bool startsLikeSqlite(std::string_view start) { return start.starts_with("SQLite format 3"); }

std::unique_ptr<Table> openSqlite(Input& input, std::span<const std::string_view> tables) {
    if (input.isEncoded()) fail("it is a compressed SQLite database; unpack it first");
    auto table = std::make_unique<SqliteTable>(input);
    for (const std::string_view name : tables)
        if (table->select(name)) return table;
    return nullptr;
}

}  // namespace tidemark::server::importing

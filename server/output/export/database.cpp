#include "server/output/export/database.hpp"

#include <fmt/core.h>
#include <sqlite3.h>

#include "client/text/utf8.hpp"
#include "server/base/error.hpp"

namespace tidemark::server {

Database::Database(Output& output, std::stop_token stop)
    : name_(output.path().string()), stop_(std::move(stop)), connection_(nullptr, sqlite3_close) {
    // The file is nobody else's until it is whole, so it needs no journal and no locks.
    const std::string path = fmt::format("/dev/fd/{}", output.file().file().descriptor());
    sqlite3* opened = nullptr;
    const int status = sqlite3_open_v2(path.c_str(), &opened,
                                       SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, "unix-none");
    connection_.reset(opened);
    check(status);
    constexpr int kStepsBetweenChecks = 100'000;
    const auto isStopped = [](void* token) -> int {
        return static_cast<std::stop_token*>(token)->stop_requested();
    };
    sqlite3_progress_handler(opened, kStepsBetweenChecks, isStopped, &stop_);
    execute("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -32768");
}

void Database::check(int status) const {
    if (status == SQLITE_OK || status == SQLITE_DONE) return;
    if (status == SQLITE_INTERRUPT) throw Cancelled();
    throw Error(fmt::format("cannot write {}: {}", name_, sqlite3_errmsg(connection_.get())));
}

void Database::execute(const std::string& sql) {
    check(sqlite3_exec(connection_.get(), sql.c_str(), nullptr, nullptr, nullptr));
}

Database::Table Database::create(std::string_view name, std::span<const ColumnInfo> columns) {
    std::string definitions;
    std::string places;
    for (const ColumnInfo& column : columns) {
        const std::string_view comma = places.empty() ? "" : ", ";
        definitions += fmt::format("{}{} {}", comma, column.name, column.sqlType);
        places.append(comma) += '?';
    }
    execute(fmt::format("CREATE TABLE {}({})", name, definitions));
    const std::string sql = fmt::format("INSERT INTO {} VALUES({})", name, places);
    sqlite3_stmt* statement = nullptr;
    check(sqlite3_prepare_v2(connection_.get(), sql.c_str(), -1, &statement, nullptr));
    inserts_.emplace_back(statement, sqlite3_finalize);
    texts_.resize(std::max(texts_.size(), columns.size()));
    return inserts_.size() - 1;
}

void Database::insert(Table table, std::span<const EventCell> cells) {
    sqlite3_stmt* const statement = inserts_[table].get();
    for (std::size_t index = 0; index < cells.size(); ++index) {
        const int place = static_cast<int>(index) + 1;
        const auto bind = [&]<class Value>(Value value) {
            if constexpr (std::is_integral_v<Value>) {
                return sqlite3_bind_int64(statement, place, static_cast<sqlite3_int64>(value));
            } else if constexpr (std::is_same_v<Value, double>) {
                return sqlite3_bind_double(statement, place, value);
            } else if constexpr (std::is_same_v<Value, std::string_view>) {
                const std::string& text = texts_[index] = escapeBytes(value);
                return sqlite3_bind_text64(statement, place, text.data(), text.size(),
                                           SQLITE_STATIC, SQLITE_UTF8);
            } else {
                return sqlite3_bind_null(statement, place);
            }
        };
        check(std::visit(bind, cells[index]));
    }
    check(sqlite3_step(statement));
    sqlite3_reset(statement);
}

}  // namespace tidemark::server

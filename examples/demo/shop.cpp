#include "shop.hpp"

#include <sqlite3.h>
#include <tidemark/tidemark.hpp>

#include <cstdio>
#include <cstdlib>

namespace {

constexpr int kReceiptBytes = 16 * 1024;

int printReceipt(void* /*unused*/, int /*columns*/, char** row, char** /*names*/) {
    auto* receipt = static_cast<char*>(sqlite3_malloc(kReceiptBytes));  // the planted leak
    if (receipt == nullptr) return SQLITE_NOMEM;
    sqlite3_snprintf(kReceiptBytes, receipt, "Order %s: %s", row[0], row[1]);
    const bool wantsPaper = std::atoi(row[0]) % 4 != 0;
    if (!wantsPaper) return SQLITE_OK;  // this path forgets to free it
    sqlite3_free(receipt);
    return SQLITE_OK;
}

}  // namespace

Shop::Shop() {
    TIDEMARK_ZONE("open shop");
    TIDEMARK_OWNER("schema");
    sqlite3_open(":memory:", &database_);
    execute(
        "PRAGMA auto_vacuum = FULL; PRAGMA temp_store = MEMORY;"
        "CREATE TABLE orders(id INTEGER PRIMARY KEY AUTOINCREMENT, customer TEXT, items TEXT);"
        "CREATE INDEX by_customer ON orders(customer);");
}

Shop::~Shop() { sqlite3_close(database_); }

void Shop::execute(const char* sql) {
    if (sqlite3_exec(database_, sql, nullptr, nullptr, nullptr) == SQLITE_OK) return;
    std::fprintf(stderr, "%s\n", sqlite3_errmsg(database_));
    std::abort();
}

void Shop::takeOrders(int count) {
    TIDEMARK_ZONE("take orders");
    TIDEMARK_OWNER("orders");
    char* const sql = sqlite3_mprintf(
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < %d) "
        "INSERT INTO orders(customer, items) "
        "SELECT 'customer ' || (i * 7919 %% 97), printf('%%.*c', 200 + i * 31 %% 700, 'x') FROM n",
        count);
    execute(sql);
    sqlite3_free(sql);
}

void Shop::printReceipts() {
    TIDEMARK_ZONE("print receipts");
    TIDEMARK_OWNER("receipts");
    sqlite3_exec(database_, "SELECT id, items FROM orders ORDER BY id DESC LIMIT 4", printReceipt,
                 nullptr, nullptr);
}

void Shop::rankCustomers() {
    TIDEMARK_ZONE("rank customers");
    TIDEMARK_OWNER("reports");
    execute(
        "SELECT customer, group_concat(upper(items)) AS everything FROM orders "
        "GROUP BY customer ORDER BY length(everything) DESC");
}

void Shop::archiveOrders() {
    TIDEMARK_ZONE("archive orders");
    execute("DELETE FROM orders WHERE id < (SELECT max(id) - 500 FROM orders)");
}

std::int64_t Shop::openOrders() {
    sqlite3_stmt* count = nullptr;
    sqlite3_prepare_v2(database_, "SELECT count(*) FROM orders", -1, &count, nullptr);
    sqlite3_step(count);
    const std::int64_t orders = sqlite3_column_int64(count, 0);
    sqlite3_finalize(count);
    return orders;
}

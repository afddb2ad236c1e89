#pragma once

#include <cstdint>

struct sqlite3;

// A shop's orders, in an in-memory database. One thread at a time may use it.
class Shop {
public:
    Shop();
    Shop(const Shop&) = delete;
    Shop& operator=(const Shop&) = delete;
    ~Shop();

    void takeOrders(int count);
    void printReceipts();
    void rankCustomers();
    void archiveOrders();
    std::int64_t openOrders();

private:
    void execute(const char* sql);

    sqlite3* database_ = nullptr;
};

// A capture is of one process, so the export of a job is refused. Its blocks would be mixed up.
#pragma once

#include "server/source/import/syntax/fault.hpp"
#include "server/source/import/syntax/table.hpp"

namespace tidemark::server::importing {

[[noreturn]] inline void failAtSecondProcess() {
    fail(
        "a second process begins here, and only a file of one can be read; export the job again "
        "with --process PID or --process NAME");
}

// Watches the column that the CSV tables of a job have.
class OneProcess {
public:
    explicit OneProcess(const Table& table) : table_(table), column_(table.column("process")) {
        if (!table.column("process_name").index) column_.index.reset();
    }

    void checkRow() {
        const std::string_view process = table_.text(column_);
        if (!first_) first_ = process;
        if (process != *first_) failAtSecondProcess();
    }

private:
    const Table& table_;
    Column column_;
    std::optional<std::string> first_;
};

}  // namespace tidemark::server::importing

// The threads that a table names in one of its columns.
#pragma once

#include "server/source/import/builder/capture_builder.hpp"
#include "server/source/import/syntax/table.hpp"
#include "server/source/import/syntax/words.hpp"

namespace tidemark::server::importing {

// 0 for an empty cell, and nothing if it holds anything but a whole number.
inline std::optional<std::uint64_t> countIn(const Table& table, const Column& column) {
    try {
        return table.text(column).empty() ? 0 : table.count(column);
    } catch (const Fault&) {
        return std::nullopt;
    }
}

// A cell that is no id is taken as the thread's name, so that it still tells threads apart.
class ThreadColumn {
public:
    explicit ThreadColumn(CaptureBuilder& builder) : builder_(builder) {}

    Id threadIn(const Table& table, const Column& column, std::uint32_t process = 0) {
        Id& written = byText_[{process, std::string(table.text(column))}];
        if (written != 0) return written;
        const std::string_view text = table.text(column);
        const std::optional<std::uint64_t> id =
            text == "N/A" || identifier(text) == "-1" ? 0 : countIn(table, column);
        if (!id) return written = builder_.addThread(0, text);
        Id& numbered = byId_[{process, *id}];
        if (numbered == 0) numbered = builder_.addThread(*id, {});
        return written = numbered;
    }

private:
    CaptureBuilder& builder_;
    std::map<std::pair<std::uint32_t, std::string>, Id> byText_;
    std::map<std::pair<std::uint32_t, std::uint64_t>, Id> byId_;
};

}  // namespace tidemark::server::importing

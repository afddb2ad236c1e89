// Lays a text report out in sections. Its text may hold any bytes.
#pragma once

#include <ostream>
#include <string_view>

#include "server/base/table.hpp"

namespace tidemark::server {

class Page {
public:
    static constexpr std::size_t kWidth = 100;

    Page(std::ostream& out, bool bold) : out_(out), bold_(bold) {}

    // Starts a section with "title: summary".
    void heading(std::string_view title, std::string_view summary);
    // Clipped to one line.
    void line(std::string_view text);
    // Wrapped at spaces.
    void paragraph(std::string_view text, std::string_view inset = "");
    void table(const Table& table);

private:
    std::ostream& out_;
    bool bold_;
    bool blank_ = true;
};

}  // namespace tidemark::server

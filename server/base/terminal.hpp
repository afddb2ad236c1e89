// Users' text, made fit for a terminal.
#pragma once

#include <string>
#include <string_view>

namespace tidemark::server {

// Valid UTF-8 on one line: control characters and stray bytes become escapes such as \n and \x1b.
std::string printable(std::string_view text);

// These take printable text.
std::size_t displayWidth(std::string_view text);
// At most `width` columns, ending in an ellipsis if something was cut.
std::string clip(std::string_view text, std::size_t width);

}  // namespace tidemark::server

// Users' text, which may be any bytes, as UTF-8.
#pragma once

#include <string>
#include <string_view>

namespace tidemark {

struct Character {
    char32_t code = 0;
    std::size_t bytes = 0;  // 0 if it is not UTF-8
};

// `text` is not empty.
Character firstCharacter(std::string_view text);

// Valid UTF-8 that stands for any bytes. NUL and stray bytes become \x00 and \x80 to \xFF, and a
// backslash that would read as one of these escapes becomes \x5C. Other text stays as it is.
std::string escapeBytes(std::string_view bytes);
std::string unescapeBytes(std::string_view text);

}  // namespace tidemark

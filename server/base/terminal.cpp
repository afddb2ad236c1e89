#include "server/base/terminal.hpp"

#include <fmt/format.h>

#include "client/text/utf8.hpp"

namespace tidemark::server {
namespace {

// Includes the line separators, and the marks that turn the text after them around.
bool isControl(char32_t code) {
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

std::string escape(char32_t code) {
    if (code == '\n') return "\\n";
    if (code == '\t') return "\\t";
    const auto number = static_cast<unsigned>(code);
    return code <= 0xff ? fmt::format("\\x{:02x}", number) : fmt::format("\\u{:04x}", number);
}

}  // namespace

std::string printable(std::string_view text) {
    std::string shown;
    while (!text.empty()) {
        const auto [code, bytes] = firstCharacter(text);
        if (bytes == 0) {
            shown += escape(static_cast<unsigned char>(text.front()));
        } else if (isControl(code)) {
            shown += escape(code);
        } else {
            shown += text.substr(0, bytes);
        }
        text.remove_prefix(bytes == 0 ? 1 : bytes);
    }
    return shown;
}

// fmt knows which characters are wide, but tells only by how much it pads.
std::size_t displayWidth(std::string_view text) {
    const std::size_t padding = fmt::formatted_size("{:<{}}", text, text.size()) - text.size();
    return text.size() - padding;
}

std::string clip(std::string_view text, std::size_t width) {
    if (displayWidth(text) <= width) return std::string(text);
    std::size_t end = 0;
    for (std::size_t used = 0;;) {
        const std::string_view next = text.substr(end, firstCharacter(text.substr(end)).bytes);
        used += displayWidth(next);
        if (next.empty() || used >= width) break;
        end += next.size();
    }
    return std::string(text.substr(0, end)) + "…";
}

}  // namespace tidemark::server

#include "client/text/utf8.hpp"

#include <array>
#include <bit>
#include <cstdint>
#include <optional>

namespace tidemark {
namespace {

constexpr std::string_view kHexDigits = "0123456789ABCDEF";
constexpr std::size_t kEscapeBytes = 4;

std::optional<char> escapeAt(std::string_view text) {
    if (text.size() < kEscapeBytes || !text.starts_with("\\x")) return std::nullopt;
    const std::size_t high = kHexDigits.find(text[2]);
    const std::size_t low = kHexDigits.find(text[3]);
    if (high == std::string_view::npos || low == std::string_view::npos) return std::nullopt;
    const std::size_t byte = high << 4 | low;
    if (byte != 0 && byte != '\\' && byte < 0x80) return std::nullopt;
    return static_cast<char>(byte);
}

}  // namespace

Character firstCharacter(std::string_view text) {
    const auto lead = static_cast<unsigned char>(text.front());
    const std::size_t bytes = std::countl_one(lead);
    if (bytes == 0) return {lead, 1};
    if (bytes == 1 || bytes > 4 || bytes > text.size()) return {};
    char32_t code = lead & (0x7fU >> bytes);
    for (const char next : text.substr(1, bytes - 1)) {
        if ((next & 0xc0) != 0x80) return {};
        code = code << 6 | (next & 0x3f);
    }
    constexpr std::array<char32_t, 5> kSmallest{0, 0, 0x80, 0x800, 0x10000};
    const bool surrogate = code >= 0xd800 && code <= 0xdfff;
    if (code < kSmallest[bytes] || code > 0x10ffff || surrogate) return {};
    return {code, bytes};
}

std::string escapeBytes(std::string_view bytes) {
    std::string text;
    text.reserve(bytes.size());
    while (!bytes.empty()) {
        const std::size_t length = firstCharacter(bytes).bytes;
        const auto byte = static_cast<std::uint8_t>(bytes[0]);
        const bool escaped = length == 0 || byte == 0 || escapeAt(bytes).has_value();
        if (escaped)
            text += {'\\', 'x', kHexDigits[byte >> 4], kHexDigits[byte & 0xF]};
        else
            text += bytes.substr(0, length);
        bytes.remove_prefix(escaped ? 1 : length);
    }
    return text;
}

std::string unescapeBytes(std::string_view text) {
    std::string bytes;
    bytes.reserve(text.size());
    while (!text.empty()) {
        const std::optional<char> escaped = escapeAt(text);
        bytes += escaped.value_or(text[0]);
        text.remove_prefix(escaped ? kEscapeBytes : 1);
    }
    return bytes;
}

}  // namespace tidemark

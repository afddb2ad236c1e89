#include "protocol/csv.hpp"

#include <algorithm>
#include <optional>

namespace tidemark::protocol {
namespace {

constexpr std::string_view kHexDigits = "0123456789ABCDEF";
constexpr std::size_t kEscapeBytes = 4;

// The length of the UTF-8 character that `text` starts with, or 0.
std::size_t characterBytes(std::string_view text) {
    const auto lead = static_cast<std::uint8_t>(text[0]);
    if (lead < 0x80) return 1;
    const std::size_t length = lead >= 0xF0 ? 4 : lead >= 0xE0 ? 3 : 2;
    if (lead < 0xC2 || lead > 0xF4 || text.size() < length) return 0;
    std::uint32_t code = lead & (0x7F >> length);
    for (const char next : text.substr(1, length - 1)) {
        if ((next & 0xC0) != 0x80) return 0;
        code = code << 6 | (next & 0x3F);
    }
    const bool overlong = (length == 3 && code < 0x800) || (length == 4 && code < 0x10000);
    const bool surrogate = code >= 0xD800 && code < 0xE000;
    return overlong || surrogate || code > 0x10FFFF ? 0 : length;
}

std::optional<char> escapeAt(std::string_view text) {
    if (text.size() < kEscapeBytes || !text.starts_with("\\x")) return std::nullopt;
    const std::size_t high = kHexDigits.find(text[2]);
    const std::size_t low = kHexDigits.find(text[3]);
    if (high == std::string_view::npos || low == std::string_view::npos) return std::nullopt;
    const std::size_t byte = high << 4 | low;
    if (byte != 0 && byte != '\\' && byte < 0x80) return std::nullopt;
    return static_cast<char>(byte);
}

// Apostrophes are passed over, so that the one that is added can be told from the user's own.
bool readsAsFormula(std::string_view text) {
    const std::size_t first = text.find_first_not_of('\'');
    return first != std::string_view::npos && first == text.find_first_of("=+-@\t\r");
}

// Exact, with no zeros at the end and whatever the app's locale.
void appendQuotient(std::string& out, Time value, std::uint64_t powerOfTen) {
    const auto bits = static_cast<std::uint64_t>(value);
    const std::uint64_t size = value < 0 ? 0 - bits : bits;
    if (value < 0) out += '-';
    out += std::to_string(size / powerOfTen);
    if (size % powerOfTen == 0) return;
    const std::string fraction = std::to_string(powerOfTen + size % powerOfTen);
    out.append(".").append(fraction, 1, fraction.find_last_not_of('0'));
}

}  // namespace

std::string escapeBytes(std::string_view bytes) {
    std::string text;
    text.reserve(bytes.size());
    while (!bytes.empty()) {
        const std::size_t length = characterBytes(bytes);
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

namespace csv {

void appendText(std::string& out, std::string_view text) {
    const std::string escaped = escapeBytes(text);
    // Some readers also split cells at semicolons and tabs, or trim them.
    const auto isAtAnEnd = [text](std::string_view space) {
        return text.starts_with(space) || text.ends_with(space);
    };
    const bool quoted = escaped.find_first_of(",\"\n\r;\t") != std::string::npos ||
                        isAtAnEnd(" ") || std::ranges::any_of(kOtherSpaces, isAtAnEnd);
    if (quoted) out += '"';
    if (readsAsFormula(escaped)) out += '\'';
    for (const char c : escaped) out.append(c == '"' ? 2 : 1, c);
    if (quoted) out += '"';
}

std::string textOf(std::string_view cell) {
    if (cell.starts_with('\'') && readsAsFormula(cell)) cell.remove_prefix(1);
    return unescapeBytes(cell);
}

void appendTimelineRow(std::string& out, Time time, bool isFree, std::uint64_t size,
                       std::string_view source) {
    appendQuotient(out, time, 1'000'000);
    out.append(isFree ? ",dealloc," : ",alloc,").append(std::to_string(size)).append(",");
    appendText(out, source);
    out += '\n';
}

void appendZoneRow(std::string& out, std::string_view name, const ZoneTotals& totals) {
    appendText(out, name);
    out.append(",").append(std::to_string(totals.count));
    const Time mean = totals.total / std::max<Time>(static_cast<Time>(totals.count), 1);
    for (const Time duration : {totals.total, mean, totals.min, totals.max})
        appendQuotient(out.append(","), duration, 1000);
    for (const std::uint64_t bytes : {totals.allocatedBytes, totals.freedBytes, totals.peakBytes})
        out.append(",").append(std::to_string(bytes));
    out += '\n';
}

}  // namespace csv
}  // namespace tidemark::protocol

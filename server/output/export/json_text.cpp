#include "server/output/export/json_text.hpp"

#include <array>
#include <charconv>
#include <cmath>

#include "client/text/utf8.hpp"

namespace tidemark::server {
namespace {

// JSON allows it bare, but older releases of Perfetto then refuse the whole file.
constexpr char kDelete = 0x7f;

}  // namespace

void JsonText::real(double value) {
    if (std::isfinite(value))
        raw(fmt::to_string(value));
    else
        text(std::isnan(value) ? "nan" : value > 0 ? "inf" : "-inf");
}

void JsonText::hex(std::uint64_t value) {
    std::array<char, 16> digits{};
    raw("\"0x");
    out_.append(digits.begin(), std::to_chars(digits.begin(), digits.end(), value, 16).ptr) += '"';
}

void JsonText::text(std::string_view bytes) {
    raw("\"");
    for (const char c : escapeBytes(bytes)) {
        if (c == '"' || c == '\\')
            out_.append(1, '\\') += c;
        else if (c == '\n')
            out_ += "\\n";
        else if (static_cast<unsigned char>(c) < ' ' || c == kDelete)
            out_ += fmt::format("\\u{:04x}", static_cast<int>(c));
        else
            out_ += c;
    }
    out_ += '"';
}

}  // namespace tidemark::server

#include "server/base/json_writer.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "client/text/utf8.hpp"

namespace tidemark::server {
namespace {

constexpr std::size_t kJsonBufferBytes = std::size_t{64} << 10;
// Without a limit, the spaces of a deep tree would grow with the square of its depth.
constexpr std::size_t kMostIndentedLevels = 160;
constexpr char32_t kReplacementCharacter = 0xFFFD;
// JSON allows it bare, but older releases of Perfetto then refuse the whole file.
constexpr char32_t kDeleteCharacter = 0x7F;

bool needsJsonEscape(char c) { return c < ' ' || c > '~' || c == '"' || c == '\\'; }
bool opensJsonLevel(char c) { return c == '{' || c == '['; }

// As Unicode recommends, one U+FFFD stands for all the bytes of a character that is cut short.
Character firstCharacterOrReplacement(std::string_view text) {
    if (const Character whole = firstCharacter(text); whole.bytes != 0) return whole;
    std::size_t bytes = 1;
    while (bytes < text.size() &&
           firstCharacter(std::string(text.substr(0, bytes + 1)) + "\x80\x80").bytes != 0)
        ++bytes;
    return {kReplacementCharacter, bytes};
}

void appendUtf16Escape(std::string& out, std::uint32_t code) {
    if (code <= 0xFFFF)
        out += fmt::format("\\u{:04x}", code);
    else
        out += fmt::format("\\u{:04x}\\u{:04x}", 0xD7C0 + (code >> 10), 0xDC00 + (code & 0x3FF));
}

}  // namespace

void JsonWriter::value(std::string_view text) {
    literal("\"");
    if (std::ranges::none_of(text, needsJsonEscape))
        out_ += text;
    else if (isReport())
        appendEscaped(text);
    else
        appendEscaped(escapeBytes(text));
    out_ += '"';
}

void JsonWriter::appendEscaped(std::string_view text) {
    constexpr std::string_view kLetters = "\"\\nbfrt";
    const std::string_view lettered = isReport() ? "\"\\\n\b\f\r\t" : "\"\\\n";
    while (!text.empty()) {
        const auto [code, bytes] = firstCharacterOrReplacement(text);
        if (const std::size_t letter = lettered.find(text[0]); letter != std::string_view::npos)
            out_ += {'\\', kLetters[letter]};
        else if (code < ' ' || code == kDeleteCharacter || (code > kDeleteCharacter && isReport()))
            appendUtf16Escape(out_, code);
        else
            out_ += text.substr(0, bytes);
        text.remove_prefix(bytes);
    }
}

void JsonWriter::value(double number) {
    if (std::isfinite(number)) {
        const std::string digits = fmt::to_string(number);
        literal(digits);
        if (isReport() && digits.find_first_of(".e") == std::string::npos) out_ += ".0";
    } else if (isReport()) {
        null();
    } else {
        value(std::isnan(number) ? "nan" : number > 0 ? "inf" : "-inf");
    }
}

void JsonWriter::hex(std::uint64_t number) {
    std::array<char, 16> digits{};
    literal("\"0x");
    out_.append(digits.begin(), std::to_chars(digits.begin(), digits.end(), number, 16).ptr) += '"';
}

JsonWriter& JsonWriter::key(std::string_view name) {
    if (isReport()) {
        value(name);
        out_ += ": ";
    } else {
        separate();
        out_.append(1, '"').append(name).append("\":");
    }
    return *this;
}

JsonWriter& JsonWriter::open(char bracket, Layout layout) {
    literal({&bracket, 1});
    if (isReport()) levels_.push_back(layout);
    return *this;
}

void JsonWriter::close(char bracket) {
    if (!isReport()) return out_.push_back(bracket);
    const Layout layout = levels_.back();
    levels_.pop_back();
    if (layout == Layout::Indented && !opensJsonLevel(out_.back())) startLine();
    if (levels_.empty() || out_.size() > kJsonBufferBytes) {
        *stream_ << out_;
        out_.clear();
    }
    // Inside the document, it stays in the buffer to show that a comma is due.
    if (levels_.empty())
        *stream_ << bracket;
    else
        out_ += bracket;
}

void JsonWriter::separate() {
    const char last = out_.empty() ? '\n' : out_.back();
    if (last == ':' || last == ' ' || last == '\n') return;
    const bool isFirst = opensJsonLevel(last);
    if (!isFirst) out_ += ',';
    if (levels_.empty()) return;
    if (levels_.back() == Layout::Indented)
        startLine();
    else if (!isFirst)
        out_ += ' ';
}

void JsonWriter::startLine() {
    out_ += '\n';
    out_.append(2 * std::min(levels_.size(), kMostIndentedLevels), ' ');
}

}  // namespace tidemark::server

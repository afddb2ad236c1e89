#include "server/source/import/syntax/words.hpp"

#include <algorithm>
#include <charconv>
#include <limits>

#include "client/text/csv.hpp"
#include "server/source/import/syntax/fault.hpp"

namespace tidemark::server::importing {
namespace {

constexpr std::size_t kExcerptBytes = 40;
constexpr std::uint64_t kMaxExponent = 400;

struct Decimal {
    bool negative = false;
    std::uint64_t magnitude = 0;
    bool rounded = false;
};

bool isDigit(char letter) { return letter >= '0' && letter <= '9'; }

bool isPlainBlank(char letter) { return letter == ' ' || letter == '\t'; }

bool isAscii(char letter) { return (letter & 0x80) == 0; }

std::size_t lastBlankBytes(std::string_view text) {
    if (text.empty()) return 0;
    if (isAscii(text.back())) return isPlainBlank(text.back()) ? 1 : 0;
    for (const std::string_view space : csv::kOtherSpaces)
        if (text.ends_with(space)) return space.size();
    return 0;
}

bool hasHexPrefix(std::string_view text) {
    return text.starts_with("0x") || text.starts_with("0X");
}

// Returns whether it was a minus.
bool takeSign(std::string_view& text) {
    const bool negative = text.starts_with('-');
    if (negative || text.starts_with('+')) text.remove_prefix(1);
    return negative;
}

std::optional<std::int64_t> takeExponent(std::string_view& text) {
    const std::size_t letter = text.find_first_of("eE");
    if (letter == std::string_view::npos) return 0;
    std::string_view digits = text.substr(letter + 1);
    text = text.substr(0, letter);
    const bool negative = takeSign(digits);
    const auto exponent = digitsValue(digits);
    if (!exponent || *exponent > kMaxExponent) return std::nullopt;
    return static_cast<std::int64_t>(*exponent) * (negative ? -1 : 1);
}

std::optional<Decimal> decimalOf(std::string_view text, int decimals) {
    Decimal number{takeSign(text)};
    if (const auto plain = decimals == 0 ? digitsValue(text) : std::nullopt)
        return Decimal{number.negative, *plain};
    const auto exponent = takeExponent(text);
    const std::size_t point = std::min(text.find('.'), text.size());
    std::string digits(text);
    digits.erase(point, 1);
    if (!exponent || digits.empty() || !std::ranges::all_of(digits, isDigit)) return std::nullopt;

    const std::int64_t whole = static_cast<std::int64_t>(point) + *exponent + decimals;
    const auto kept = static_cast<std::size_t>(std::max<std::int64_t>(whole, 0));
    digits.resize(std::max(digits.size(), kept + 1), '0');
    const auto magnitude = kept == 0 ? 0 : digitsValue(std::string_view(digits).substr(0, kept));
    const bool roundsUp = whole >= 0 && digits[kept] >= '5';
    if (!magnitude || __builtin_add_overflow(*magnitude, roundsUp ? 1 : 0, &number.magnitude))
        return std::nullopt;
    number.rounded = digits.find_first_not_of('0', kept) != std::string::npos;
    return number;
}

[[noreturn]] void refuse(std::string_view text, std::string_view name, std::string_view wanted) {
    if (text.empty()) fail("{} is empty", name);
    fail("{} is {}, which is not {}", name, excerpt(text), wanted);
}

bool fitsSigned(const Decimal& number) {
    return number.magnitude <= std::uint64_t{std::numeric_limits<std::int64_t>::max()};
}

std::int64_t signedValue(const Decimal& number) {
    return static_cast<std::int64_t>(number.magnitude) * (number.negative ? -1 : 1);
}

}  // namespace

std::size_t firstBlankBytes(std::string_view text) {
    if (text.empty()) return 0;
    if (isAscii(text.front())) return isPlainBlank(text.front()) ? 1 : 0;
    for (const std::string_view space : csv::kOtherSpaces)
        if (text.starts_with(space)) return space.size();
    return 0;
}

std::string_view trimmed(std::string_view text) {
    const auto isVisible = [](char letter) { return isAscii(letter) && letter > ' '; };
    if (text.empty() || (isVisible(text.front()) && isVisible(text.back()))) return text;
    while (const std::size_t bytes = firstBlankBytes(text)) text.remove_prefix(bytes);
    while (const std::size_t bytes = lastBlankBytes(text)) text.remove_suffix(bytes);
    return text;
}

std::string withPlainSpaces(std::string_view text) {
    std::string plain;
    while (!text.empty()) {
        const std::size_t space = isAscii(text.front()) ? 0 : firstBlankBytes(text);
        plain += space != 0 ? ' ' : text.front();
        text.remove_prefix(std::max<std::size_t>(space, 1));
    }
    return plain;
}

bool hasOtherSpace(std::string_view text) {
    if (std::ranges::all_of(text, isAscii)) return false;
    return std::ranges::any_of(csv::kOtherSpaces, [text](std::string_view space) {
        return text.find(space) != std::string_view::npos;
    });
}

std::string lowerCase(std::string_view text) {
    std::string lower(text);
    for (char& letter : lower)
        if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
    return lower;
}

std::string keyword(std::string_view text) {
    std::string word = lowerCase(text);
    std::erase_if(word,
                  [](char letter) { return (letter < 'a' || letter > 'z') && !isDigit(letter); });
    return word;
}

std::string excerpt(std::string_view text) {
    std::size_t length = std::min(text.size(), kExcerptBytes);
    while (length > 0 && length < text.size() && (text[length] & 0xc0) == 0x80) --length;
    std::string shown(text.substr(0, length));
    // A message is a C string, and one line.
    std::ranges::replace_if(
        shown, [](unsigned char letter) { return letter < ' '; }, ' ');
    return fmt::format("'{}{}'", shown, text.size() > kExcerptBytes ? "..." : "");
}

bool isCodeFence(std::string_view line) { return line.starts_with("```"); }

bool hasLineThatStartsWith(std::string_view text, std::string_view start) {
    constexpr int kLinesLookedAt = 20;
    for (int lines = 0; lines < kLinesLookedAt && !text.empty(); ++lines) {
        const std::size_t end = std::min(text.find_first_of("\r\n"), text.size());
        if (lowerCase(trimmed(text.substr(0, end)).substr(0, start.size())) == start) return true;
        text.remove_prefix(std::min(text.find_first_not_of("\r\n", end), text.size()));
    }
    return false;
}

std::string_view takeWord(std::string_view& text) {
    text = trimmed(text);
    const std::string_view word = text.substr(0, text.find_first_of(" \t"));
    text = trimmed(text.substr(word.size()));
    return word;
}

std::optional<std::uint64_t> digitsValue(std::string_view text, int base) {
    std::uint64_t value = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), value, base);
    return error == std::errc() && end == text.end() ? std::optional(value) : std::nullopt;
}

std::optional<std::uint64_t> wholeValue(std::string_view text) {
    const auto number = decimalOf(text, 0);
    if (!number || number->rounded || (number->negative && number->magnitude != 0))
        return std::nullopt;
    return number->magnitude;
}

std::string identifier(std::string_view text) {
    const auto number = decimalOf(text, 0);
    if (!number || number->rounded) return std::string(text);
    const bool negative = number->negative && number->magnitude != 0;
    return (negative ? "-" : "") + std::to_string(number->magnitude);
}

std::uint64_t parseCount(std::string_view text, std::string_view name) {
    if (hasHexPrefix(text)) return parseHex(text, name);
    const auto count = wholeValue(text);
    if (!count) refuse(text, name, "a plain whole number from 0 to 2^64");
    return *count;
}

std::int64_t parseInteger(std::string_view text, std::string_view name) {
    const auto number = decimalOf(text, 0);
    if (!number || number->rounded || !fitsSigned(*number))
        refuse(text, name, "a plain whole number of up to 64 bits");
    return signedValue(*number);
}

std::int64_t parseScaled(std::string_view text, int decimals, std::string_view name) {
    const auto number = decimalOf(text, decimals);
    if (!number) refuse(text, name, "a plain number such as 1234.5");
    if (!fitsSigned(*number)) refuse(text, name, "in range");
    return signedValue(*number);
}

std::uint64_t parseHex(std::string_view text, std::string_view name) {
    const auto value = digitsValue(text.substr(hasHexPrefix(text) ? 2 : 0), 16);
    if (!value) refuse(text, name, "a hexadecimal number of up to 64 bits");
    return *value;
}

double parseReal(std::string_view text, std::string_view name) {
    double value = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
    if (error != std::errc() || end != text.end()) refuse(text, name, "a number");
    return value;
}

}  // namespace tidemark::server::importing

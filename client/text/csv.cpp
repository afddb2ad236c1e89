#include "client/text/csv.hpp"

#include <algorithm>

#include "client/text/utf8.hpp"

namespace tidemark::csv {
namespace {

// Apostrophes are passed over, so that the one that is added can be told from the user's own.
bool readsAsFormula(std::string_view text) {
    const std::size_t first = text.find_first_not_of('\'');
    return first != std::string_view::npos && first == text.find_first_of("=+-@\t\r");
}

// Exact, with no zeros at the end and whatever the app's locale.
void appendQuotient(std::string& out, protocol::Time value, std::uint64_t powerOfTen) {
    const auto bits = static_cast<std::uint64_t>(value);
    const std::uint64_t size = value < 0 ? 0 - bits : bits;
    if (value < 0) out += '-';
    out += std::to_string(size / powerOfTen);
    if (size % powerOfTen == 0) return;
    const std::string fraction = std::to_string(powerOfTen + size % powerOfTen);
    out.append(".").append(fraction, 1, fraction.find_last_not_of('0'));
}

}  // namespace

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

void appendTimelineRow(std::string& out, protocol::Time time, bool isFree, std::uint64_t size,
                       std::string_view source) {
    appendQuotient(out, time, 1'000'000);
    out.append(isFree ? ",dealloc," : ",alloc,").append(std::to_string(size)).append(",");
    appendText(out, source);
    out += '\n';
}

void appendZoneRow(std::string& out, std::string_view name, const protocol::ZoneTotals& totals) {
    appendText(out, name);
    out.append(",").append(std::to_string(totals.count));
    const protocol::Time mean =
        totals.total / std::max<protocol::Time>(static_cast<protocol::Time>(totals.count), 1);
    for (const protocol::Time duration : {totals.total, mean, totals.min, totals.max})
        appendQuotient(out.append(","), duration, 1000);
    for (const std::uint64_t bytes : {totals.allocatedBytes, totals.freedBytes, totals.peakBytes})
        out.append(",").append(std::to_string(bytes));
    out += '\n';
}

}  // namespace tidemark::csv

#include "server/source/import/syntax/table.hpp"

#include <algorithm>

#include "server/source/import/syntax/words.hpp"

namespace tidemark::server::importing {
namespace {

// Spreadsheets show a number of 12 digits or more as 1.76475E+18, and save what they show.
bool wasRounded(std::string_view text) {
    constexpr std::size_t kShownCharacters = 7;
    constexpr std::uint64_t kFirstRoundedExponent = 11;
    const std::size_t letter = std::min(text.find("E+"), text.find("e+"));
    return letter <= kShownCharacters &&
           digitsValue(text.substr(letter + 2)).value_or(0) >= kFirstRoundedExponent;
}

struct Grouped {
    std::string digits;
    std::size_t marks = 0;
    std::string_view fraction;  // with its point or comma
};

// From such as 1,234,567.5
std::optional<Grouped> groupedBy(std::string_view mark, std::string_view text) {
    const std::size_t first = text.find(mark);
    if (first > 3 || text[0] == '0' || !digitsValue(text.substr(0, first))) return std::nullopt;
    Grouped number{std::string(text.substr(0, first))};
    for (text.remove_prefix(first); text.starts_with(mark); ++number.marks) {
        const std::string_view group = text.substr(mark.size(), 3);
        if (group.size() != 3 || !digitsValue(group)) return std::nullopt;
        number.digits += group;
        text.remove_prefix(mark.size() + 3);
    }
    number.fraction = text;
    const bool ends = text.empty() || text[0] == '.' || text[0] == ',';
    return ends ? std::optional(number) : std::nullopt;
}

// Where it is sure that they are. 256.000 is 256 in one country and 256000 in the next.
std::string withoutThousandsMarks(std::string_view text, bool whole, std::string_view name) {
    for (const std::string_view mark : {",", ".", " "}) {
        const std::optional<Grouped> number = groupedBy(mark, text);
        if (!number || (mark == "." && !whole)) continue;
        if ((mark == "," || mark == ".") && number->marks == 1 && number->fraction.empty()) {
            if (!whole) break;
            if (text.ends_with("000"))
                fail("{} is {}: write it as a whole number, with no thousands mark", name,
                     excerpt(text));
        }
        return number->digits +
               (number->fraction.empty() ? "" : "." + std::string(number->fraction.substr(1)));
    }
    return std::string(text);
}

}  // namespace

Column Table::column(std::string_view name) const {
    const auto found = std::ranges::find(keywords, keyword(name));
    if (found == keywords.end()) return {name};
    if (std::find(found + 1, keywords.end(), *found) != keywords.end())
        fail("there are two columns named '{}'", name);
    return {name, found - keywords.begin()};
}

Column Table::requiredColumn(std::string_view name) const {
    const Column found = column(name);
    if (!found.index) fail("the column '{}' is missing", name);
    return found;
}

bool Table::nextTidied() {
    if (!next()) return false;
    tidied_.resize(cells.size());
    for (std::size_t index = 0; index < cells.size(); ++index) {
        std::string_view& cell = cells[index];
        cell = trimmed(cell);
        if (hasOtherSpace(cell)) cell = tidied_[index] = withPlainSpaces(cell);
    }
    return true;
}

std::string Table::numeral(const Column& column, bool whole) const {
    std::string number =
        withoutThousandsMarks(withPlainSpaces(trimmed(text(column))), whole, column.name);
    if (wasRounded(number)) {
        fail("{} is {}: a spreadsheet has rounded it, so use the original file", column.name,
             excerpt(number));
    }
    // Only three digits after a comma could be thousands.
    const bool isDecimal = hasDecimalComma || (!whole && number.size() - number.find(',') != 4);
    if (isDecimal && std::ranges::count(number, ',') == 1 && number.find('.') == std::string::npos)
        std::ranges::replace(number, ',', '.');
    return number;
}

std::uint64_t Table::count(const Column& column) const {
    if (const auto plain = digitsValue(text(column))) return *plain;
    return parseCount(numeral(column, true), column.name);
}

std::int64_t Table::integer(const Column& column) const {
    return parseInteger(numeral(column, true), column.name);
}

std::int64_t Table::scaled(const Column& column, int decimals) const {
    return parseScaled(numeral(column, false), decimals, column.name);
}

double Table::real(const Column& column) const {
    std::string number(trimmed(text(column)));
    if (hasDecimalComma) std::ranges::replace(number, ',', '.');
    return parseReal(number, column.name);
}

}  // namespace tidemark::server::importing

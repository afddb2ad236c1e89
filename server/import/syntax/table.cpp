#include "server/import/syntax/table.hpp"

#include <algorithm>

#include "server/import/syntax/words.hpp"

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

// Such as 256.000, which is 256 in one country and 256000 in the next.
bool mayHaveThousandsMark(std::string_view text) {
    if (text.starts_with('-')) text.remove_prefix(1);
    const std::size_t mark = text.find_first_of(".,");
    return mark >= 1 && mark <= 3 && text[0] != '0' && text.size() == mark + 4 &&
           digitsValue(text.substr(mark + 1));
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

std::string Table::numeral(const Column& column) const {
    std::string number(trimmed(text(column)));
    if (wasRounded(number)) {
        fail("{} is {}: a spreadsheet has rounded it, so use the original file", column.name,
             excerpt(number));
    }
    if (hasDecimalComma && std::ranges::count(number, ',') == 1 &&
        number.find('.') == std::string::npos)
        std::ranges::replace(number, ',', '.');
    return number;
}

std::string Table::wholeNumeral(const Column& column) const {
    if (mayHaveThousandsMark(text(column))) {
        fail("{} is {}: write it as a whole number, with no thousands mark", column.name,
             excerpt(text(column)));
    }
    return numeral(column);
}

std::uint64_t Table::count(const Column& column) const {
    if (const auto plain = digitsValue(text(column))) return *plain;
    return parseCount(wholeNumeral(column), column.name);
}

std::int64_t Table::integer(const Column& column) const {
    return parseInteger(wholeNumeral(column), column.name);
}

std::int64_t Table::scaled(const Column& column, int decimals) const {
    return parseScaled(numeral(column), decimals, column.name);
}

double Table::real(const Column& column) const {
    std::string number(trimmed(text(column)));
    if (hasDecimalComma) std::ranges::replace(number, ',', '.');
    return parseReal(number, column.name);
}

}  // namespace tidemark::server::importing

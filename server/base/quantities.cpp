#include "server/base/quantities.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <map>

#include "server/base/error.hpp"

namespace tidemark::server {
namespace {

using Units = std::map<std::string, double>;  // in lower case

constexpr double kLargestQuantity = 0x1p61;

std::optional<std::int64_t> parseQuantity(std::string_view text, const Units& units) {
    double number = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
    std::string unit(end + (end != text.end() && *end == ' ' ? 1 : 0), text.end());
    std::ranges::transform(unit, unit.begin(), [](unsigned char c) { return std::tolower(c); });
    const auto found = units.find(unit);
    if (error != std::errc() || found == units.end()) return std::nullopt;
    number *= found->second;
    if (number >= 0 && number < kLargestQuantity) return std::llround(number);
    return std::nullopt;
}

}  // namespace

std::optional<std::uint64_t> parseWholeNumber(std::string_view text) {
    std::uint64_t number = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
    if (error != std::errc() || end != text.end()) return std::nullopt;
    return number;
}

std::optional<protocol::Time> parseDuration(std::string_view text) {
    if (text == "0") return 0;
    return parseQuantity(text, {{"ns", 1},
                                {"us", 1e3},
                                {"µs", 1e3},
                                {"ms", 1e6},
                                {"s", 1e9},
                                {"min", 60e9},
                                {"h", 3600e9}});
}

std::uint64_t parseSize(std::string_view text, std::string_view option) {
    Units units{{"", 1}, {"b", 1}};
    for (int power = 1; const std::string prefix : {"k", "m", "g", "t"}) {
        units[prefix] = units[prefix + "i"] = units[prefix + "ib"] = std::pow(1024, power);
        units[prefix + "b"] = std::pow(1000, power++);
    }
    if (const auto bytes = parseQuantity(text, units)) return *bytes;
    throw Error(
        fmt::format("{} takes a size such as 4096, 512K or 1.5GiB, not \"{}\"", option, text));
}

}  // namespace tidemark::server

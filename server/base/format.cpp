#include "server/base/format.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace tidemark::server {
namespace {

std::string threeDigits(double value, std::string_view unit) {
    const int decimals = value < 9.995 ? 2 : value < 99.95 ? 1 : 0;
    return fmt::format("{:.{}f} {}", value, decimals, unit);
}

std::string formatLength(std::uint64_t ns) {
    const auto value = static_cast<double>(ns);
    if (ns < 1000) return fmt::format("{} ns", ns);
    if (value < 999.5e3) return threeDigits(value / 1e3, "µs");
    if (value < 999.5e6) return threeDigits(value / 1e6, "ms");
    if (value < 59.95e9) return threeDigits(value / 1e9, "s");
    const auto seconds = std::llround(value / 1e9);
    if (seconds < 3600) return fmt::format("{} min {} s", seconds / 60, seconds % 60);
    const auto minutes = std::llround(value / 60e9);
    return fmt::format("{} h {} min", minutes / 60, minutes % 60);
}

std::uint64_t magnitude(std::int64_t value) {
    const auto bits = static_cast<std::uint64_t>(value);
    return value < 0 ? 0 - bits : bits;
}

std::string signOf(std::int64_t value) { return value < 0 ? "-" : value > 0 ? "+" : ""; }

}  // namespace

std::string formatBytes(std::uint64_t bytes) {
    if (bytes < 1024) return fmt::format("{} B", bytes);
    constexpr std::array kUnits{"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    double value = static_cast<double>(bytes) / 1024;
    std::size_t unit = 0;
    for (; value >= 1023.5; ++unit) value /= 1024;
    return threeDigits(value, kUnits.at(unit));
}

std::string formatCount(std::uint64_t count) {
    std::string text = std::to_string(count);
    for (std::size_t end = text.size(); end > 3; end -= 3) text.insert(end - 3, 1, ',');
    return text;
}

std::string formatCount(std::uint64_t count, std::string_view noun) {
    return fmt::format("{} {}{}", formatCount(count), noun, count == 1 ? "" : "s");
}

std::string formatShare(std::uint64_t part, std::uint64_t whole) {
    if (whole == 0) return "";
    const double percent = 100.0 * static_cast<double>(part) / static_cast<double>(whole);
    if (part > 0 && percent < 1) return "<1%";
    return fmt::format("{:.0f}%", part < whole ? std::min(percent, 99.0) : percent);
}

std::string formatByteChange(std::int64_t bytes) {
    return signOf(bytes) + formatBytes(magnitude(bytes));
}

std::string formatCountChange(std::int64_t count) {
    return signOf(count) + formatCount(magnitude(count));
}

std::string markedIf(bool estimate, const std::string& figure) {
    return estimate ? "~" + figure : figure;
}

std::string formatDuration(Time duration) {
    return (duration < 0 ? "-" : "") + formatLength(magnitude(duration));
}

std::string formatTime(Time time, protocol::TimeUnit unit) {
    const std::string sign = time < 0 ? "-" : "";
    if (unit == protocol::TimeUnit::BytesOfWork)
        return sign + formatBytes(magnitude(time)) + " of work";
    if (unit != protocol::TimeUnit::Instructions) return formatDuration(time);
    const auto value = static_cast<double>(magnitude(time));
    if (value < 999.5e3) return sign + formatCount(magnitude(time)) + " instr.";
    return sign + (value < 999.5e6 ? threeDigits(value / 1e6, "M instr.")
                                   : threeDigits(value / 1e9, "G instr."));
}

std::string formatPlace(std::int32_t device) {
    return device == protocol::kHost ? "host" : fmt::format("device {}", device);
}

std::string_view nameOf(protocol::TimeUnit unit) {
    constexpr std::array kNames{"ns", "instructions", "bytes", "none"};
    return kNames.at(static_cast<std::size_t>(unit));
}

std::string_view describe(protocol::AnomalyKind kind) {
    using enum protocol::AnomalyKind;
    switch (kind) {
        case UnmatchedFree: return "unmatched free";
        case DoubledAddress: return "doubled address";
        case ImpossibleSize: return "impossible size";
        case UnmatchedScopeEnd: return "unmatched scope end";
        case ImpossibleTime: return "impossible time";
        case IgnoredPoolDeclaration: return "ignored pool declaration";
    }
    return "anomaly";
}

}  // namespace tidemark::server

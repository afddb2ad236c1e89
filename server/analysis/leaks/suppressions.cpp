#include "server/analysis/leaks/suppressions.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <fstream>

#include "server/base/error.hpp"

namespace tidemark::server {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr std::string_view kRuleType = "leak";
constexpr std::size_t kMaxFileBytes = std::size_t{4} << 20;
constexpr std::size_t kQuotedBytes = 40;

bool dropPrefix(std::string_view& text, std::string_view prefix) {
    if (!text.starts_with(prefix)) return false;
    text.remove_prefix(prefix.size());
    return true;
}

bool dropSuffix(std::string_view& text, std::string_view suffix) {
    if (!text.ends_with(suffix)) return false;
    text.remove_suffix(suffix.size());
    return true;
}

std::string_view trimmed(std::string_view text) {
    // Rules are often pasted from web pages, and files are joined with their marks still in them.
    const std::initializer_list<std::string_view> blanks{" ", "\t", "\u00A0", kByteOrderMark};
    while (std::ranges::any_of(
        blanks, [&](auto blank) { return dropPrefix(text, blank) || dropSuffix(text, blank); })) {
    }
    return text;
}

std::string_view takeLine(std::string_view& text) {
    const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    text.remove_prefix(line.size());
    dropPrefix(text, "\r");
    dropPrefix(text, "\n");
    return line;
}

// A '#' inside a word is part of a name, as in "{lambda()#1}".
std::string_view withoutComment(std::string_view line) {
    if (line.starts_with('#')) return {};
    return trimmed(line.substr(0, std::min(line.find(" #"), line.find("\t#"))));
}

std::string patternOf(std::string_view rule, const std::string& place) {
    if (rule.find('\0') != std::string_view::npos)
        throw Error(place + ": this is not UTF-8 text; if it is UTF-16, save it as UTF-8");
    if (rule == "{")
        throw Error(place + ": this looks like a Valgrind file; write each rule as leak:PATTERN");
    const std::size_t colon = rule.find(':');
    if (colon == std::string_view::npos || trimmed(rule.substr(0, colon)) != kRuleType)
        throw Error(fmt::format("{}: expected leak:PATTERN or a # comment, but found \"{}\"", place,
                                rule.substr(0, kQuotedBytes)));
    const std::string_view pattern = trimmed(rule.substr(colon + 1));
    if (pattern.empty()) throw Error(place + ": the pattern is empty; leak:* hides every leak");
    return std::string(pattern);
}

// It may be a pipe, as with --suppressions <(echo leak:f).
std::string readRuleFile(const std::filesystem::path& file) {
    std::ifstream in(file, std::ios::binary);
    std::string text(kMaxFileBytes, '\0');
    in.read(text.data(), static_cast<std::streamsize>(text.size()));
    if (!in.is_open() || in.bad())
        throw Error(fmt::format("cannot read {}: {}", file.string(), std::strerror(errno)));
    if (!in.eof())
        throw Error(file.string() + " is past the limit of 4 MiB for a suppression file");
    text.resize(in.gcount());
    return text;
}

}  // namespace

Suppressions parseSuppressions(std::string_view text, const std::string& file) {
    Suppressions rules;
    for (std::size_t line = 1; !text.empty(); ++line) {
        const std::string_view rule = withoutComment(trimmed(takeLine(text)));
        if (!rule.empty())
            rules.push_back({patternOf(rule, fmt::format("{}:{}", file, line)), file, line});
    }
    return rules;
}

Suppressions readSuppressions(const std::vector<std::filesystem::path>& files) {
    Suppressions rules;
    for (const std::filesystem::path& file : files)
        std::ranges::move(parseSuppressions(readRuleFile(file), file), std::back_inserter(rules));
    return rules;
}

bool matchesPattern(std::string_view pattern, std::string_view text) {
    if (text.empty()) return false;
    bool atStart = dropPrefix(pattern, "^");
    const bool atEnd = dropSuffix(pattern, "$");
    for (;; atStart = false) {
        const std::size_t star = pattern.find('*');
        const std::string_view part = pattern.substr(0, star);
        const bool isLast = star == std::string_view::npos;
        if (isLast && atEnd) return atStart ? text == part : text.ends_with(part);
        const std::size_t found = text.find(part);
        if (found == std::string_view::npos || (atStart && found != 0)) return false;
        if (isLast) return true;
        text.remove_prefix(found + part.size());
        pattern.remove_prefix(star + 1);
    }
}

std::optional<std::size_t> findSuppression(const Suppressions& rules,
                                           const std::vector<SourceFrame>& frames) {
    for (const SourceFrame& frame : frames)
        for (const std::string* text : {&frame.module, &frame.function, &frame.file})
            for (std::size_t rule = 0; rule < rules.size(); ++rule)
                if (matchesPattern(rules[rule].pattern, *text)) return rule;
    return std::nullopt;
}

}  // namespace tidemark::server

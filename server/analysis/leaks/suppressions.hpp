// Files of `leak:pattern` rules, as LeakSanitizer reads them.
#pragma once

#include <filesystem>
#include <string_view>

#include "server/query/overview.hpp"

namespace tidemark::server {

struct Suppression {
    std::string pattern;
    std::string file;  // where the rule stands
    std::size_t line = 0;
};

using Suppressions = std::vector<Suppression>;

// These throw an Error that names the file and the line.
Suppressions readSuppressions(const std::vector<std::filesystem::path>& files);
Suppressions parseSuppressions(std::string_view text, const std::string& file);

// A pattern may match any part of the text. `*` stands for any characters, a leading `^` for the
// start and `$` for the end.
bool matchesPattern(std::string_view pattern, std::string_view text);

// The rule that matches the innermost frame that any does, by its module, function or file.
std::optional<std::size_t> findSuppression(const Suppressions& rules,
                                           const std::vector<SourceFrame>& frames);

}  // namespace tidemark::server

// Small helpers for names and paths.
#pragma once

#include <algorithm>
#include <string_view>

namespace tidemark::server {

using Words = std::initializer_list<std::string_view>;

inline std::string_view fileName(std::string_view path) { return path.substr(path.rfind('/') + 1); }

inline bool startsWithAny(std::string_view text, Words prefixes) {
    return std::ranges::any_of(prefixes, [&](auto prefix) { return text.starts_with(prefix); });
}

}  // namespace tidemark::server

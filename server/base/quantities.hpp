// Figures as people type them. Whatever the report prints can be typed back.
#pragma once

#include <optional>
#include <string_view>

#include "protocol/protocol.hpp"

namespace tidemark::server {

std::optional<std::uint64_t> parseWholeNumber(std::string_view text);

// "1.5s", "200 ms", "0". Other numbers need a unit: ns, us, ms, s, min or h.
std::optional<protocol::Time> parseDuration(std::string_view text);

// "4096", "512K", "1.5 GiB". K and KiB are 1,024 bytes, and KB is 1,000. Throws an Error that names
// `option`.
std::uint64_t parseSize(std::string_view text, std::string_view option);

}  // namespace tidemark::server

// What the store demands of a chunk before it believes it.
#pragma once

#include "protocol/protocol.hpp"

namespace tidemark::server {

// 36 years: sums and differences of a few such times cannot overflow.
inline constexpr protocol::Time kMaxTime = protocol::Time{1} << 60;

// A few bytes can stand for a whole chunk of like blocks or definitions, and each takes memory.
constexpr std::uint64_t mostKeptAfter(std::uint64_t fileBytes) {
    return (std::uint64_t{1} << 24) + 64 * fileBytes;
}

inline void require(bool holds, const char* otherwise) {
    if (!holds) [[unlikely]]
        throw protocol::FormatError(otherwise);
}

inline protocol::Time checkedTime(protocol::Time time) {
    require(time >= -kMaxTime && time <= kMaxTime, "a time is past the limit of 36 years");
    return time;
}

}  // namespace tidemark::server

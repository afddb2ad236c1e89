// What the store demands of a chunk before it believes it.
#pragma once

#include "protocol/protocol.hpp"

namespace tidemark::server {

// 36 years: sums and differences of a few such times cannot overflow.
inline constexpr protocol::Time kMaxTime = protocol::Time{1} << 60;

inline void require(bool holds, const char* otherwise) {
    if (!holds) [[unlikely]]
        throw protocol::FormatError(otherwise);
}

inline protocol::Time checkedTime(protocol::Time time) {
    require(time >= -kMaxTime && time <= kMaxTime, "a time is out of range");
    return time;
}

}  // namespace tidemark::server

#pragma once

#include <cstddef>
#include <cstdint>

namespace tidemark::client {

inline constexpr std::size_t kMaxUtf8Bytes = 4;

// Writes one code point, and returns its end. wcrtomb would depend on the app's locale.
inline char* writeUtf8(std::uint32_t point, char* out) {
    int trailing = point < 0x80 ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
    const unsigned lead = trailing == 0 ? 0 : 0xFF80U >> trailing;
    *out++ = static_cast<char>(lead | point >> 6 * trailing);
    while (trailing-- > 0) *out++ = static_cast<char>(0x80 | (point >> 6 * trailing & 0x3F));
    return out;
}

}  // namespace tidemark::client

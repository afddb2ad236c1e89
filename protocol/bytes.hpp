// Integers and strings as bytes. Private to the codecs.
#pragma once

#include <bit>
#include <cstring>
#include <string_view>

#include "protocol/protocol.hpp"

namespace tidemark::protocol {

static_assert(std::endian::native == std::endian::little);

inline constexpr std::size_t kMaxVarintBytes = 10;

// Differences wrap around, so any two 64-bit values have one.
constexpr std::uint64_t zigzag(std::uint64_t difference) {
    return (difference << 1) ^ (0 - (difference >> 63));
}
constexpr std::uint64_t unzigzag(std::uint64_t coded) { return (coded >> 1) ^ (0 - (coded & 1)); }

inline std::uint8_t* putVarint(std::uint8_t* out, std::uint64_t value) {
    for (; value >= 0x80; value >>= 7) *out++ = static_cast<std::uint8_t>(value | 0x80);
    *out++ = static_cast<std::uint8_t>(value);
    return out;
}

inline void appendVarint(Bytes& out, std::uint64_t value) {
    for (; value >= 0x80; value >>= 7) out.push_back(static_cast<std::uint8_t>(value | 0x80));
    out.push_back(static_cast<std::uint8_t>(value));
}

inline ByteView bytesOf(std::string_view text) {
    return {reinterpret_cast<const std::uint8_t*>(text.data()), text.size()};
}

inline std::string_view textOf(ByteView bytes) {
    return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

inline void append(Bytes& out, ByteView bytes) {
    const std::size_t at = out.size();
    out.resize(at + bytes.size());
    if (!bytes.empty()) std::memcpy(out.data() + at, bytes.data(), bytes.size());
}

inline void appendSized(Bytes& out, ByteView bytes) {
    appendVarint(out, bytes.size());
    append(out, bytes);
}

template <class T>
void appendFixed(Bytes& out, T value) {
    append(out, {reinterpret_cast<const std::uint8_t*>(&value), sizeof value});
}

// Throws FormatError rather than read past its end.
class ByteReader {
public:
    ByteReader() = default;
    explicit ByteReader(ByteView bytes) : next_(bytes.data()), end_(next_ + bytes.size()) {}

    std::size_t remaining() const { return static_cast<std::size_t>(end_ - next_); }

    std::uint8_t byte() {
        if (next_ == end_) [[unlikely]]
            fail();
        return *next_++;
    }

    std::uint64_t varint() {
        std::uint64_t value = 0;
        for (unsigned shift = 0; shift < 64; shift += 7) {
            const std::uint8_t part = byte();
            value |= std::uint64_t{part & 0x7FU} << shift;
            if (part < 0x80) return value;
        }
        fail();
    }

    // The same, but quicker where values of one and of two bytes follow each other at random.
    std::uint64_t shortVarint() {
        if (remaining() < 2 || (next_[0] & next_[1]) >= 0x80) [[unlikely]]
            return varint();
        const std::uint64_t isLong = next_[0] >> 7;
        const std::uint64_t value = (next_[0] & 0x7FU) | (next_[1] * isLong) << 7;
        next_ += 1 + isLong;
        return value;
    }

    ByteView take(std::uint64_t size) {
        if (size > remaining()) fail();
        const ByteView taken{next_, size};
        next_ += size;
        return taken;
    }

    ByteView sized() { return take(varint()); }

    template <class T>
    T fixed() {
        T value;
        std::memcpy(&value, take(sizeof value).data(), sizeof value);
        return value;
    }

    bool consume(std::string_view expected) { return textOf(take(expected.size())) == expected; }

private:
    [[noreturn]] static void fail() { throw FormatError("a value runs past the end of its data"); }

    const std::uint8_t* next_ = nullptr;
    const std::uint8_t* end_ = nullptr;
};

}  // namespace tidemark::protocol

#include "client/python/code_object.hpp"

#include <algorithm>
#include <string_view>

#include "client/stacks/peek.hpp"
#include "client/system/utf8.hpp"

namespace tidemark::client::python {
namespace {

// In the state of a str.
constexpr unsigned kCompact = 0x20;
constexpr unsigned kAscii = 0x40;

class LineTable {
public:
    explicit LineTable(std::uintptr_t bytes)
        : next_(bytes + kBytesData), end_(next_ + peek<std::uintptr_t>(bytes + kObjectLength)) {}

    // Before 3.11: pairs of a length in bytes and a change of line.
    std::uint32_t changeInPairs(std::int64_t instruction) {
        constexpr std::int8_t kNoLine = -128;
        std::uint32_t change = 0;
        for (std::int64_t covered = 0; covered <= instruction * 2 && next_ < end_;) {
            covered += byte();
            if (const auto step = static_cast<std::int8_t>(byte()); step != kNoLine) change += step;
        }
        return change;
    }

    // An entry's first byte alone has the top bit set, and holds its form and length.
    std::uint32_t changeInLocations(std::int64_t instruction) {
        constexpr unsigned kSameLine = 10, kNoColumns = 13, kLongForm = 14;
        std::uint32_t change = 0;
        for (std::int64_t covered = 0; covered <= instruction && next_ < end_;) {
            const unsigned first = byte();
            if (first < 0x80) continue;
            covered += (first & 7) + 1;
            const unsigned form = first >> 3 & 15;
            if (form == kNoColumns || form == kLongForm)
                change += signedVarint();
            else if (form > kSameLine && form < kNoColumns)
                change += form - kSameLine;
        }
        return change;
    }

private:
    std::uint8_t byte() { return next_ < end_ ? peek<std::uint8_t>(next_++) : 0; }

    std::uint32_t signedVarint() {
        std::uint32_t value = 0;
        for (unsigned shift = 0; shift < 32; shift += 6) {
            const std::uint32_t part = byte();
            value |= (part & 63) << shift;
            if ((part & 64) == 0) break;
        }
        return (value & 1) != 0 ? -(value >> 1) : value >> 1;
    }

    std::uintptr_t next_;
    std::uintptr_t end_;
};

char* writePoint(std::uint32_t point, char* out) {
    const bool isEscapedByte = point >= 0xDC80 && point <= 0xDCFF;
    if (!isEscapedByte) return writeUtf8(point, out);
    *out = static_cast<char>(point);
    return out + 1;
}

std::uint32_t pointAt(std::uintptr_t address, unsigned width) {
    if (width == 1) return peek<std::uint8_t>(address);
    return width == 2 ? peek<std::uint16_t>(address) : peek<std::uint32_t>(address);
}

}  // namespace

std::uint32_t lineOf(const Layout& layout, std::uintptr_t code, std::int32_t instruction) {
    LineTable table(peek<std::uintptr_t>(code + layout.code.lineTable));
    return peek<std::uint32_t>(code + layout.code.firstLine) +
           (layout.minor == 10 ? table.changeInPairs(instruction)
                               : table.changeInLocations(instruction));
}

std::size_t copyString(const Layout& layout, std::uintptr_t string, std::span<char> out) {
    constexpr std::string_view kCutMark = "\u2026";
    const unsigned state = peek<std::uint8_t>(string + kStringState);
    const unsigned width = state >> 2 & 7;
    std::uintptr_t data = string + layout.string.compactHeader;
    if ((state & kCompact) == 0)
        data = peek<std::uintptr_t>(data);
    else if ((state & kAscii) != 0)
        data = string + layout.string.asciiHeader;

    const std::uintptr_t end = data + peek<std::uintptr_t>(string + kObjectLength) * width;
    const char* const full = out.data() + out.size() - kMaxUtf8Bytes - kCutMark.size();
    char* next = out.data();
    for (; data < end && next <= full; data += width) next = writePoint(pointAt(data, width), next);
    if (data < end) next = std::ranges::copy(kCutMark, next).out;
    return next - out.data();
}

// It compares whole words, since most frames of a program that is importing come here.
bool namesImportMachinery(const Layout& layout, std::uintptr_t file) {
    static constexpr std::string_view kPrefix = "<frozen importlib._bootstrap";
    const unsigned state = peek<std::uint8_t>(file + kStringState);
    if ((state & kCompact) == 0 || (state & kAscii) == 0 ||
        peek<std::size_t>(file + kObjectLength) < kPrefix.size())
        return false;
    const auto matchesAt = [&](std::size_t at) {
        return peek<std::uint64_t>(file + layout.string.asciiHeader + at) ==
               peek<std::uint64_t>(reinterpret_cast<std::uintptr_t>(kPrefix.data()) + at);
    };
    return matchesAt(0) && matchesAt(8) && matchesAt(16) && matchesAt(kPrefix.size() - 8);
}

}  // namespace tidemark::client::python
